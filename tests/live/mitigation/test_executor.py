import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.live.mitigation.executor import Executor
from cloudvigil.live.mitigation.journal import Journal
from cloudvigil.live.mitigation.settings import MitigationSettings
from cloudvigil.vmshield import MitigationController

CHECK, THROTTLE, SANDBOX, QUARANTINE = 0.55, 0.65, 0.8, 0.95
MAC = "52:54:00:00:00:01"
STORED = Path(__file__).parents[2] / "stored" / "format-1" / "mitigation-journal"


class Crash(BaseException):
    pass


@pytest.fixture
def start(tmp_path, acting):
    """A new process's worth of controller and executor, as a function of one tick's threats."""

    def new(**changes):
        executor = Executor(MitigationSettings(**acting | changes), tmp_path)
        controller = MitigationController(fleet_weight=0, cooldown=0, hold=1, longest_hold=1)
        return lambda **threats: executor.execute(controller.act(threats))

    return new


@pytest.fixture
def knobs(guests):
    from cloudvigil.live.mitigation.knobs import KNOBS

    return KNOBS


@pytest.fixture
def undo(guests, tmp_path):
    from cloudvigil.live.mitigation.changes import undo

    return lambda *vms: undo(tmp_path, vms)


def paused(guests):
    return [vm for vm, domain in guests.items() if domain.state()[0] == 3]


def limits(domain):
    found = domain.interfaceParameters(MAC)
    return [found[key] for key in ("inbound.average", "inbound.peak", "outbound.average")]


def outcomes(events):
    return {(event.vm, event.action, event.outcome) for event in events}


def test_the_default_is_a_dry_run_that_needs_no_libvirt(tmp_path):
    program = """if True:
        import sys; sys.modules["libvirt"] = None
        from cloudvigil.live.mitigation.executor import Executor, MitigationSettings
        from cloudvigil.vmshield import MitigationController
        executor, controller = Executor(MitigationSettings(), "."), MitigationController()
        for threat in [0.95] * 20 + [0.0] * 20:
            executor.execute(controller.act({"a": threat}))
        Executor(MitigationSettings(act=True, uri="test:///default", allow={"a": "a"}), ".")
    """
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert b"pip install 'cloudvigil[libvirt]'" in ran.stderr
    log = [json.loads(line) for line in (tmp_path / "actions.jsonl").read_text().splitlines()]
    assert [(line["action"], line["outcome"]) for line in log] == [
        ("sandbox", "dry run"),
        ("undo", "dry run"),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"allow": {}}, "`allow` list"),
        ({"uri": None}, "`uri`"),
        ({"act": "on"}, "valid boolean"),
        ({"controller": {"explore": True}}, "not real VMs"),
        ({"controller": {"printed": ["adaptation"]}}, "not real VMs"),
        ({"allow": {"a": "same", "b": "same"}}, "'same' to 2 VMs"),
        ({"uri": "test://elsewhere.invalid/default", "dump_budget_gb": 1}, "on this machine"),
    ],
)
def test_unsafe_settings_are_refused(acting, changes, message):
    with pytest.raises(ConfigError, match=message):
        MitigationSettings(**acting | changes)


def test_without_the_switch_nothing_changes(guests, start):
    assert outcomes(start(act=False)(a=QUARANTINE)) == {("a", "quarantine", "dry run")}
    assert not paused(guests) and limits(guests["a"]) == [5000, 9000, 0]


def test_escalation_and_recovery_restore_the_first_values(guests, start, tmp_path):
    tick, before = start(), guests["a"].interfaceParameters(MAC)
    tick(a=SANDBOX)
    assert limits(guests["a"]) == [128, 128, 128] and not paused(guests)
    start(network_kb_per_second=64)(a=SANDBOX)
    tick(a=QUARANTINE)
    assert tick(a=QUARANTINE) == tick(a=float("nan")) == tick(b=0) == []
    assert paused(guests) == ["a"]
    assert outcomes(tick(a=0)) == {("a", "undo", "done")}
    assert not paused(guests) and guests["a"].interfaceParameters(MAC) == before
    assert not Journal.read(tmp_path).restricted


def test_only_a_few_allowed_vms_are_restricted_the_gravest_first(guests, start):
    tick = start(most_vms=2)
    events = tick(a=0.96, b=0.97, c=0.98, d=0.99)
    assert paused(guests) == ["b", "c"]
    withheld = {event.vm: event.detail for event in events if event.outcome == "withheld"}
    assert withheld == {"d": "not in `allow`", "a": "`most_vms` is 2"}
    start(most_vms=2)(a=0.96)
    assert paused(guests) == ["b", "c"]
    tick(a=0.96, b=0, c=0.98)
    assert paused(guests) == ["a", "c"]


def test_a_decision_is_softened_to_the_strictest_allowed(guests, start):
    start(strictest="sandbox")(a=QUARANTINE)
    assert not paused(guests) and limits(guests["a"])[0] == 128


def test_a_refused_change_is_reported_and_not_left_in_the_journal(guests, start, tmp_path):
    assert outcomes(start()(a=THROTTLE)) == {("a", "throttle", "failed")}
    assert outcomes(start(allow={"a": "absent"})(a=SANDBOX)) == {("a", "sandbox", "failed")}
    assert not Journal.read(tmp_path).restricted


def test_a_change_that_fails_halfway_is_rolled_back(guests, knobs, start, monkeypatch):
    written, write = [], knobs["bandwidth"].write

    def fail_once(domain, device, value):
        written.append(value["inbound.average"])
        write(domain, device if len(written) > 1 else "no such device", value)

    monkeypatch.setattr(knobs["bandwidth"], "write", fail_once)
    start()(a=SANDBOX)
    assert written == [128, 5000]


@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize("by", ["command", "recovery"])
def test_a_crash_either_side_of_a_change_is_undone(
    guests, knobs, start, undo, monkeypatch, tmp_path, changed, by
):
    def crash(domain, device, value):
        assert Journal.read(tmp_path).restricted["a"].changes[-1].knob == "pause"
        if changed:
            domain.suspend()
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(knobs["pause"], "write", crash)
        start()(a=QUARANTINE)
    assert outcomes(undo() if by == "command" else start()(a=0)) == {("a", "undo", "done")}
    assert not paused(guests) and limits(guests["a"]) == [5000, 9000, 0]


def test_nothing_is_changed_unless_it_is_journalled(guests, start, undo, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    start()(a=QUARANTINE)
    monkeypatch.setattr("cloudvigil.live.mitigation.journal.write_atomically", full)
    assert outcomes(start()(b=QUARANTINE)) == {("b", "quarantine", "failed")}
    assert paused(guests) == ["a"] and limits(guests["b"])[0] == 5000
    with pytest.raises(OSError, match="No space"):
        undo()
    assert not paused(guests)


def test_an_operators_undo_holds_until_the_vm_has_recovered(guests, start, undo):
    tick = start()
    tick(a=QUARANTINE, b=QUARANTINE)
    with pytest.raises(InputError, match="'c' is not restricted"):
        undo("a", "c")
    undo("a")
    tick(a=QUARANTINE)
    assert paused(guests) == ["b"]
    tick(a=0), tick(a=QUARANTINE)
    assert paused(guests) == ["a", "b"]


def test_what_others_set_is_neither_loosened_nor_undone(guests, start, undo):
    guests["a"].suspend()
    guests["a"].setInterfaceParameters(MAC, {"inbound.average": 10})
    start()(a=QUARANTINE, b=SANDBOX)
    assert limits(guests["a"])[0] == 10
    guests["b"].setInterfaceParameters(MAC, {"inbound.average": 77})
    assert "someone else" in undo()[-1].detail
    assert paused(guests) == ["a"]
    assert [limits(guests[vm])[0] for vm in "ab"] == [10, 77]


@pytest.mark.parametrize(("inbound", "sandboxed"), [(5000, [128, 128, 128]), (10, [10, 128, 128])])
def test_a_portgroup_s_limit_is_neither_loosened_nor_lost(
    guests, start, undo, monkeypatch, inbound, sandboxed
):
    """As on QEMU, the limit is in the live XML, and the interface reports none of its own."""
    guests["a"].setInterfaceParameters(MAC, {"inbound.average": inbound, "inbound.peak": 9000})
    before, kind = guests["a"].XMLDesc(), type(guests["a"])
    none = dict.fromkeys(guests["a"].interfaceParameters(MAC), 0)
    with monkeypatch.context() as patch:
        patch.setattr(kind, "interfaceParameters", lambda *_: none)
        start()(a=SANDBOX)
    assert limits(guests["a"]) == sandboxed
    assert outcomes(undo()) == {("a", "undo", "done")}
    assert guests["a"].XMLDesc() == before


def test_an_undo_waits_for_a_saved_domain_but_not_for_a_stopped_one(guests, start, undo, tmp_path):
    start()(a=SANDBOX, b=SANDBOX, c=SANDBOX)
    guests["a"].managedSave()
    guests["b"].destroy()
    guests["c"].destroy(), guests["c"].undefine()
    assert [event.outcome for event in undo()] == ["failed", "done", "done"]
    assert list(Journal.read(tmp_path).restricted) == ["a"]


def test_the_calls_that_the_test_driver_lacks(knobs):
    calls, interface = [], f"<interface><mac address='{MAC}'/></interface>"
    domain = SimpleNamespace(
        XMLDesc=lambda: f"<domain><devices>{interface}</devices></domain>",
        updateDeviceFlags=lambda *arguments: calls.append(arguments),
        schedulerParametersFlags=lambda _: {"vcpu_quota": 2**44 - 1, "vcpu_period": 50_000},
    )
    assert knobs["link-down"].read(domain, MAC) == "up"
    knobs["link-down"].write(domain, MAC, "down")
    assert calls == [(f'<interface><mac address="{MAC}" /><link state="down" /></interface>', 1)]
    assert knobs["cpu-quota"].read(domain, "") == -1
    quotas = [knobs["cpu-quota"].tightened(domain, old, MitigationSettings()) for old in (-1, 2000)]
    assert quotas == [12_500, 2000]


def test_dumps_are_private_one_an_incident_and_within_their_room(
    guests, start, tmp_path, monkeypatch
):
    def disk(free):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1e11, free=free))

    disk(5e10)
    assert "`dump_budget_gb`" in start()(a=CHECK)[0].detail
    tick = start(dump_budget_gb=1)
    assert outcomes(tick(a=CHECK) + tick(a=CHECK)) == {("a", "check", "done")}
    (dump,) = (tmp_path / "dumps").iterdir()
    assert (dump.stat().st_mode & 0o777, dump.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    disk(1.01e10)
    assert "tenth of the disk" in tick(b=CHECK)[0].detail
    disk(5e10)
    with dump.open("r+b") as file:
        file.truncate(700_000_000)
    assert "`dump_budget_gb` leaves 0.3" in tick(c=CHECK)[0].detail
    assert outcomes(start(dump_budget_gb=9, dump_memory_only=True)(c=CHECK)) == {
        ("c", "check", "failed")
    }
    assert list(dump.parent.iterdir()) == [dump]


def test_a_stored_journal_is_undone(guests, undo, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    built_in = guests["a"].connect().lookupByName("test")
    built_in.suspend()
    assert outcomes(undo()) == {("web:9100", "undo", "done")}
    assert built_in.state()[0] == 1


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 2}', "newer format"), ('{"form', "damaged")]
)
def test_an_unreadable_journal_stops_everything(start, tmp_path, text, message):
    (tmp_path / "journal.json").write_text(text)
    with pytest.raises(InputError, match=message):
        start(act=False)
