/* A main() that replaces libFuzzer: runs a harness on each file named, and prints the number of files. */
#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    struct str bytes = {0};
    struct error err = {0};
    for (int i = 1; i < argc; i++) {
        if (!file_read(argv[i], &bytes, &err))
            die("%s", err.message);
        note("%s", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)bytes.data, bytes.length);
    }
    str_free(&bytes);
    printf("%d\n", argc - 1);
    return 0;
}
