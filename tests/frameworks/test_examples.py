import runpy
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples" / "frameworks"


def test_the_example_allows_denies_and_asks(framework, monkeypatch, capsys, eco_home):
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(EXAMPLES / f"with_{framework}.py"), run_name="__main__")
    del sys.modules["shop"]
    printed = capsys.readouterr().out
    assert printed.startswith('Allow submit_order (L4)?\n  item = "tea"\n')
    assert "\nDone.\n" in printed
    allowed, denied, approved = printed.splitlines()[-3:]
    assert allowed == "  call-1 allow by level -> sunny in Oslo"
    assert denied.startswith("  call-2 deny by rule") and "Gold is not in the budget." in denied
    assert approved == "  call-3 allow by person -> ordered tea"
    assert not eco_home.exists()
