from delegation_lab.classroom import doctor
from delegation_lab.toolchain import versions


def test_doctor_says_when_the_shortcuts_are_off(monkeypatch):
    def shortcuts():
        return next(found for found in doctor.checks() if found[1] == "Shortcuts")

    assert shortcuts()[0] == "ok"
    monkeypatch.setitem(versions.TESTED_ON, "torch", ("2.0.0",))
    state, _, detail = shortcuts()
    assert state == "warn"
    assert "twice as long" in detail
    assert "torch==2.0.0" in detail
