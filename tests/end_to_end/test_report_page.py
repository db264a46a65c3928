"""`echelon report`: the page is read back, and held to the reports that it was made from."""

import copy
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from support import Echelon

CASE = {
    "matrix": {"generate": "poisson2d", "size": 24},
    "operation": "solve",
    "rhs": "manufactured",
    "solver": {"method": "cg", "preconditioner": "jacobi"},
    "backend": "cpu",
}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.table_rows, self.text, self.in_cell = [], [], "", False
        self.feed(text)
        self.rows = {row[0]: row[1:] for row in self.table_rows}

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.table_rows.append([])
        if tag in ("th", "td"):
            self.table_rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell = self.in_cell and tag not in ("th", "td")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.table_rows[-1][-1] += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def curves(self):
        points = (line["points"].split() for line in self.all("polyline"))
        return [np.array([point.split(",") for point in line], float) for line in points]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Reports from one rank and from two, and of a solve that fell short."""
    echelon = Echelon(tmp_path_factory.mktemp("runs"))
    one, two = (echelon.run(CASE, ranks=ranks).ok().report for ranks in (1, 2))
    return one, two, echelon.run(CASE, "--set", "solver.max_iterations=3").fails(3).report


def page_of(echelon, reports, **options):
    for name, report in reports.items():
        (echelon.folder / f"{name}.report.json").write_text(json.dumps(report))
    echelon("report", *(f"{name}.report.json" for name in reports), "-o", "p.html", **options).ok()
    return Page((echelon.folder / "p.html").read_text())


def changed(report, **step):
    report = copy.deepcopy(report)
    report["steps"][0].update(step)
    return report


def test_runs_stand_side_by_side(echelon, real):
    page = page_of(echelon, dict(zip(("one", "two", "short"), real, strict=True)), ranks=2)
    assert page.rows[""] == ["one", "two", "short"]
    assert page.rows["verdict"] == ["ok, validated", "ok, validated", "not_converged"]
    assert page.rows["bits"][1] == "the same" != page.rows["bits"][2]
    one, two = (report["steps"][0] for report in real[:2])
    speed_up = one["seconds"]["fastest_repeat"] / two["seconds"]["fastest_repeat"]
    assert page.rows["speed-up"][1].startswith(f"{speed_up:.2f}×")
    assert page.rows["speed-up"][2] == "none: unfinished"
    assert page.rows["run"][1].endswith(f"imbalance {two['phases']['run']['imbalance']:.2f}")

    curve, history = page.curves()[0], one["residual_history"]
    assert len(curve) == len(history) and np.all(np.diff(curve[:, 0]) > 0)
    assert np.corrcoef(curve[:, 1], np.log10(history))[0, 1] < -0.99999
    assert len(page.all("svg")) == 4


def test_bars_are_to_scale_and_old_reports_are_read(echelon, real):
    report = changed(real[0], seconds={"read": 1, "setup": 3, "run": 4})
    del report["steps"][0]["phases"], report["transport"], report["peak_memory_bytes"]
    page = page_of(echelon, {"old": report})
    widths = np.array([float(bar["width"]) for bar in page.all("rect")])
    assert list(widths / widths[0]) == [1, 3, 4]
    assert "imbalance" not in page.text and "speed-up" not in page.rows


def test_it_claims_no_more_than_the_reports_show(echelon, real):
    failed = {"passed": False, "backward_error": None}
    reports = {
        "base": real[0],
        "other_bits": changed(real[0], result_hash="0" * 16, validation=failed),
        "other_matrix": changed(real[0], nonzeros=7),
        "resumed": changed(real[0], resumed_from=5),
        "emulated": {**real[0], "device": "emulated"},
        "refused": {"format_version": 1, "status": "error", "message": "no file", "steps": []},
    }
    page = page_of(echelon, reports)
    rows = page.rows
    assert rows["bits"][1:3] == ["different", "another problem"]
    assert rows["validation"][1].startswith("FAILED") and "no file" in page.text
    assert rows["speed-up"][2:] == ["none: another problem", "none: resumed", "none: emulated"]


def test_matrices_of_one_shape_are_told_apart(echelon):
    def report_of(matrix):
        return echelon.run({"matrix": matrix, "operation": "spmv", "vector": "ones"}).ok().report

    # Their products are equal, too.
    first, other = report_of([[1, 2], [3, 4]]), report_of([[2, 1], [3, 4]])
    older = copy.deepcopy(first)
    del older["steps"][0]["matrix_hash"]
    rows = page_of(echelon, {"first": first, "other": other, "older": older}).rows
    assert rows["bits"][1:] == ["another problem", "the same"]
    assert rows["speed-up"][1] == "none: another problem"


def test_a_long_history_is_thinned_and_keeps_its_spike(echelon, real):
    history = list(np.logspace(0, -8, 100_000))
    history[54_321], history[7], history[-1] = 1e3, None, 0
    page = page_of(echelon, {"long": changed(real[0], residual_history=history)})
    (curve,) = page.curves()
    assert len(curve) < 1000 and np.isfinite(curve).all()
    x = curve[:, 0] - curve[0, 0]
    assert x[curve[:, 1].argmin()] / x[-1] == pytest.approx(0.54321, abs=1e-3)


def test_text_stays_text_and_nothing_is_fetched(echelon, real):
    text = "\"'><img src=x>&amp;"
    report = changed(real[0], name=text, settings=text, result_hash=text, matrix_hash=text)
    report.update(status=text, message=text, notices=[text], device=text, transport=text)
    page = page_of(echelon, {text: report, "plain": real[1]})
    assert page.rows["verdict"][0] == page.rows[""][0] == text
    assert not {"img", "script", "link", "iframe"} & {tag for tag, _ in page.elements}
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.elements)
    assert "url(" not in page.text and "@import" not in page.text


@pytest.mark.parametrize(
    "content, phrase",
    [
        (None, "cannot read"),
        ("matrix: a.h5", "not JSON"),
        ("[1]", "not the report of a run"),
        ('{"format_version": 2, "status": "ok", "steps": []}', "format_version"),
        ('{"format_version": 1, "status": "ok", "steps": [{"rows": "9"}]}', "`rows`"),
    ],
)
def test_what_is_no_report_is_refused(echelon, tmp_path, content, phrase):
    if content:
        (tmp_path / "a.json").write_text(content)
    echelon("report", "a.json", "-o", "p.html").fails(2, "a.json: ", phrase)
    assert not (tmp_path / "p.html").exists()


def test_the_page_never_replaces_a_report(echelon):
    echelon("report", "-o", "a.json", "b.json").fails(2, "must end in .html")
