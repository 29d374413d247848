import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"

MARKUP = "</pre>\"'><img src=x onerror=document.title=1><script>document.title=2</script>{{7*7}}"

# Uses the page as a reader would, from a frame around it, so that the page itself is as it was written.
DRIVER = """<body><iframe src="report.html"></iframe><script>
onload = () => {
  const page = frames[0].document, form = page.getElementById("filter");
  const visible = (selector) => [...page.querySelectorAll(selector)].filter((node) => node.offsetHeight);
  const shown = () => visible("#records tbody tr").length;
  const set = (name, value) => {
    form[name].value = value;
    form[name].dispatchEvent(new Event("input", {bubbles: true}));
    return shown();
  };
  document.body.textContent = JSON.stringify({
    title: page.title,
    elements: page.querySelectorAll("img, script").length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    status: page.querySelector("#status h2").innerText,
    tools: page.querySelector("#tools table").innerText,
    reasons: page.querySelector("#reasons table").innerText,
    bars: visible("#chart i").map((bar) => bar.className),
    shown: [shown(), set("decision", "deny"), set("text", "ONERROR"), set("level", "L1")],
  });
};
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_the_page_works_in_a_browser_and_markup_stays_text(audit, tmp_path):
    audit.record_tool_call("read", {"path": "a"}, level="L1")
    for _ in range(2):
        audit.record_denied("wipe", "L4", "never")
    audit.record_tool_call(MARKUP, {MARKUP: MARKUP}, decision="deny", reason=MARKUP, who=MARKUP, level="L3")
    audit.append({"decision": MARKUP, "level": MARKUP}, MARKUP)
    audit.close()
    (tmp_path / "report.html").write_text(audit.report(), "utf-8")
    (tmp_path / "driver.html").write_text(DRIVER)
    command = [CHROMIUM, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [(tmp_path / "driver.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert set(seen.pop("bars")) == {"allow", "deny"}
    assert seen == {
        "title": "Audit report",
        "elements": 1,
        "fetched": 0,
        "status": "Intact: 5 records, all signed.",
        "tools": f"2\twipe\n1\t{MARKUP}",
        "reasons": f"2\tnever\n1\t{MARKUP}",
        "shown": [5, 3, 1, 0],
    }


def test_the_page_names_damage_and_says_when_its_table_is_cut(filled, segments):
    segments(filled)[1].unlink()
    page = filled.report(limit=2)
    assert "Damaged: 1 problem" in page and "records 5 to 8 are missing" in page
    assert "The newest 2 of 6." in page


def test_an_empty_log_has_a_page(audit):
    assert "Nothing is recorded yet." in audit.report()


def test_years_of_records_fit_the_chart(audit, data):
    audit.import_dsh(data / "dsh")
    audit.record_denied("wipe", "L4", "never")
    assert 24 <= audit.report().count("<div title=") < 80
