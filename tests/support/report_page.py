"""Reads a page of `report --format html` from stdin, checks that its tags nest, and prints each element as
{"tag", "attributes", "text"}, where the text includes that of the elements inside it."""

import json
import sys
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.elements, self.open = [], []

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "attributes": dict(attrs), "text": ""})
        if tag != "meta":
            self.open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self.open.pop()["tag"] == tag, f"stray </{tag}>"

    def handle_data(self, data):
        for element in self.open:
            element["text"] += data


page = Page()
page.feed(sys.stdin.buffer.read().decode())
assert not page.open, f"unclosed <{page.open[-1]['tag']}>"
for element in page.elements:
    print(json.dumps(element))
