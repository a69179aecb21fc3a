import re

from samples import ROOT, write_voc


def test_the_python_examples_run(foggy_streets, red_cars, tmp_path):
    images, truth = foggy_streets
    write_voc(images.parent / "annotations", truth)
    red_cars.rename(tmp_path / "yolo11n.pt")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, names)
    assert names["found"].classes == ("car",)
    assert names["summary"].comparison.frames == 12


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("weights/*.md")]:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
