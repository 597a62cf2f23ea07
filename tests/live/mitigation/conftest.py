"""Guests on libvirt's test driver, which lives in this process."""

import os

import pytest

GUEST = """
<domain type='test'>
  <name>{name}</name>
  <memory unit='MiB'>64</memory>
  <os><type>hvm</type></os>
  <devices>
    <interface type='network'>
      <mac address='52:54:00:00:00:01'/><source network='default'/>
      <bandwidth><inbound average='5000' peak='9000' burst='512'/></bandwidth>
    </interface>
  </devices>
</domain>
"""


@pytest.fixture
def guests():
    """Four running domains, `dom-a` to `dom-d`, by the names `a` to `d`."""
    if os.environ.get("CI") != "true":
        pytest.importorskip("libvirt", reason="needs libvirt: pip install 'cloudvigil[libvirt]'")
    from cloudvigil.live.mitigation.knobs import connected

    with connected("test:///default") as connection:
        domains = {vm: connection.defineXML(GUEST.format(name=f"dom-{vm}")) for vm in "abcd"}
        for domain in domains.values():
            domain.create()
        yield domains
        for domain in connection.listAllDomains():
            if domain.name().startswith("dom-"):
                if domain.isActive():
                    domain.destroy()
                domain.undefineFlags(1)  # with any saved state


@pytest.fixture
def acting():
    """Settings under which the test driver can do all but the CPU quota."""
    return {
        "act": True,
        "uri": "test:///default",
        "allow": {vm: f"dom-{vm}" for vm in "abc"},
        "strictest": "quarantine",
        "quarantine": "pause",
        "dump_memory_only": False,
    }
