import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

from hamsi.experiments import Status

NAME = '<b onclick="x">A & B</b> {{ 1 + 1 }}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_the_page_needs_no_other_file_and_keeps_text_as_text(made_up, tmp_path):
    curves = {NAME: {0: [[(1, 0.9), (2, 0.8)]]}, "broken": {0: [Status.FAILED]}}
    made_up(curves, data=NAME, target=0.85).to_html(tmp_path / "report.html", NAME)
    page = Page(tmp_path / "report.html")
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    assert {NAME, "0.8000", "2.00 s", "failed in 1 of 1"} <= set(page.texts)
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert [image["alt"] for image in images] == ["score against seconds", "score against passes"]
    for image in images:
        svg = base64.b64decode(image["src"].removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(svg).tag.endswith("svg")


def test_a_page_is_written_even_if_nothing_finished(made_up, tmp_path):
    made_up({"broken": {0: [Status.FAILED]}}).to_html(tmp_path / "report.html")
    assert "failed in 1 of 1" in Page(tmp_path / "report.html").texts
