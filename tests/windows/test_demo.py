import json

import pytest

pytestmark = pytest.mark.wine


def test_the_demo_fits_and_reports(pc, tmp_path, command):
    folder = tmp_path / "démo"
    status, printed, errors = pc.manyarms("demo", folder)
    assert status == 0, errors
    owed = json.loads(command("pay", folder, "--json")[1])
    total = sum(float(row["total"]) for row in owed)
    assert f"Payments: {total:.2f} EUR for 48 participants." in printed + errors
    (report,) = folder.rglob("report.html")
    assert "eei-ewa" in report.read_text(encoding="utf-8").lower()
