"""The guards between a decision and a change to a VM."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import numpy as np

from cloudvigil.core.errors import listed
from cloudvigil.live.mitigation.journal import Event, Journal
from cloudvigil.live.mitigation.settings import MitigationSettings
from cloudvigil.vmshield import Decisions, Reason, Response


class Executor:
    """Carries out decisions, or in a dry run only logs them. Its files are kept in `folder`."""

    def __init__(self, settings: MitigationSettings, folder: str | Path) -> None:
        self.settings, self.folder = settings, Path(folder)
        self._logged: dict[str, set[Event]] = {}
        """For each VM's present incident, so that a repeated decision is logged once."""
        Journal.read(self.folder)
        if settings.act:
            import_module("cloudvigil.live.mitigation.knobs")

    def execute(self, decisions: Decisions) -> list[Event]:
        """Release the VMs that are well, then act on the gravest threats first. Gives the news."""
        names = np.array(decisions.entities, object)
        well = set(names[np.isin(decisions.reason, (Reason.HEALTHY, Reason.RECOVERED))])
        acting = np.flatnonzero(decisions.action)
        acting = acting[np.argsort(-decisions.threat[acting], kind="stable")]
        strictest, news = Response[self.settings.strictest.upper()], list[Event]()
        with Journal.locked(self.folder) as journal:
            try:
                news += self._release(journal, well)
                for index in acting:
                    vm, action = names[index], min(Response(decisions.action[index]), strictest)
                    news += self._new(self._guarded(journal, vm, action, news))
            finally:
                journal.note(news)
        return news

    def setup_problem(self) -> str:
        """Why no action could be carried out now, if there is a reason. It changes nothing."""
        if not (self.settings.act and self.settings.uri):
            return ""
        from cloudvigil.live.mitigation.knobs import connected, libvirt

        try:
            with connected(self.settings.uri) as connection:
                domains = {domain.name() for domain in connection.listAllDomains()}
        except libvirt.libvirtError as error:
            return f"cannot reach the hypervisor: {error}"
        allowed = self.settings.allow.values()
        return "" if domains.intersection(allowed) else f"no domain is named {listed(allowed)}"

    def forget(self, vms: Iterable[str]) -> None:
        """Drop what is remembered of VMs that have left. Their restrictions stand."""
        for vm in vms:
            self._logged.pop(vm, None)

    @property
    def failures(self) -> list[Event]:
        """What went wrong in the incidents that are not over."""
        failed = (event for logged in self._logged.values() for event in logged)
        return sorted((event for event in failed if event.outcome == "failed"), key=str)

    def _new(self, events: Iterable[Event]) -> list[Event]:
        news = [event for event in events if event not in self._logged.get(event.vm, ())]
        for event in news:
            self._logged.setdefault(event.vm, set()).add(event)
        return news

    def _release(self, journal: Journal, well: set[str]) -> list[Event]:
        events, due = [], sorted(well & journal.restricted.keys()) if self.settings.act else []
        if due:
            from cloudvigil.live.mitigation.changes import release

            events = self._new(event for vm in due for event in release(journal, vm))
        if due or well.intersection(journal.spared):
            journal.spared = [vm for vm in journal.spared if vm not in well]
            journal.save()
        for vm in sorted((well & self._logged.keys()) - journal.restricted.keys()):
            if any(e.outcome == "dry run" and e.action != "check" for e in self._logged.pop(vm)):
                events.append(Event(vm, "undo", "dry run", str(Reason.RECOVERED)))
        return events

    def _guarded(
        self, journal: Journal, vm: str, action: Response, news: list[Event]
    ) -> list[Event]:
        if action == Response.CHECK and any(e.action == "check" for e in self._logged.get(vm, ())):
            return []
        if reason := self._reason_to_withhold(journal, vm, action, news):
            return [Event(vm, str(action), "withheld", reason)]
        if not self.settings.act:
            return [Event(vm, str(action), "dry run", "nothing was changed")]
        return self._carry_out(journal, vm, action)

    def _reason_to_withhold(
        self, journal: Journal, vm: str, action: Response, news: list[Event]
    ) -> str:
        settings = self.settings
        if vm not in settings.allow and (settings.act or settings.allow):
            return "not in `allow`"
        if not settings.act:
            return ""
        if vm in journal.spared:
            return "an operator released it, and it has not recovered since"
        if action == Response.CHECK and not settings.dump_budget_gb:
            return "memory dumps need a `dump_budget_gb`"
        dumped = {event.vm for event in news if (event.action, event.outcome) == ("check", "done")}
        busy = dumped | journal.restricted.keys()
        if vm not in busy and len(busy) >= settings.most_vms:
            return f"`most_vms` is {settings.most_vms}"
        return ""

    def _carry_out(self, journal: Journal, vm: str, action: Response) -> list[Event]:
        from cloudvigil.live.mitigation.changes import dump, restrict
        from cloudvigil.live.mitigation.knobs import connected, libvirt

        settings, events = self.settings, list[Event]()
        assert settings.uri
        try:
            with connected(settings.uri) as connection:
                domain = connection.lookupByName(settings.allow[vm])
                if not domain.isActive():
                    return [Event(vm, str(action), "withheld", "the domain is not running")]
                if action == Response.CHECK:
                    return [dump(self.folder / "dumps", vm, domain, settings)]
                events.extend(restrict(journal, vm, domain, str(action), settings))
        except (libvirt.libvirtError, OSError) as error:
            events.append(Event(vm, str(action), "failed", str(error)))
        return events
