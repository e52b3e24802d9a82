import pytest

from bias_stats.release import runs

_AUDITS = {}


@pytest.fixture
def audited_once(monkeypatch):
    """For speed, where several reviews read one folder that does not change."""

    def audit_run(run, settings, folder, audit=runs.audit_run):
        if folder not in _AUDITS:
            _AUDITS[folder] = audit(run, settings, folder)
        return _AUDITS[folder]

    monkeypatch.setattr(runs, "audit_run", audit_run)
