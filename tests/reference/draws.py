"""Python versions of the seeded random numbers of base/hash.h, and of the training loop's shuffle."""

SEED = 2026


def splitmix(state):
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def mix(seed, value):
    return next(splitmix(next(splitmix(seed)) ^ value % 2**64))


def shuffled(count, seed):
    order = list(range(count))
    for i, draw in zip(range(count), splitmix(seed), strict=False):
        j = draw * (i + 1) >> 64
        order[i], order[j] = order[j], i
    return order
