"""Faults between features that herdless has had, each as a scenario with a name."""

from loadtest.system.bodies import KIB, MIB
from loadtest.system.scenario import Scenario
from loadtest.system.settings import Settings
from loadtest.system.steps.faults import FreezeRedis, Observe, Reload, Restart, Upgrade
from loadtest.system.steps.files import Download, Seek, SeekInVain, SeekSlowly
from loadtest.system.steps.greedy import LeaveUnread, Trickle, Upload
from loadtest.system.steps.purges import Purge, PurgeNothing
from loadtest.system.steps.visitors import Archive, Assemble, Grow, Listen, Warm

_HTTP2: Settings = {"listen.http2": True}
_ESI: Settings = {"defaults.esi": True}
_DISK: Settings = {"cache.disk.path": True}
_FLEET: Settings = {"fleet.url": True}
_SLICES: Settings = {**_DISK, "cache.max_object": "1MiB"}


def _memory(mebibytes: int) -> Settings:
    return {"cache.max_memory": f"{mebibytes}MiB"}


KNOWN = {
    "stalled-uploads": Scenario(_memory(32) | _HTTP2, [Upload(clients=20, streams=256, size=60 * KIB)]),
    "unread-answers": Scenario(_memory(32) | _HTTP2, [LeaveUnread(clients=20, streams=256, size=20 * KIB)]),
    "waiting-pages": Scenario(_memory(32) | _ESI, [Assemble(views=300, size=1100 * KIB, sharing="private")]),
    "waiting-gzipped-pages": Scenario(_memory(32) | _ESI,
                                      [Assemble(views=300, size=1100 * KIB, sharing="private", gzip=True)]),
    "disk-reads": Scenario(_memory(64) | _DISK, [Archive(pages=60, size=6 * MIB, rush=True)]),
    "slow-files": Scenario(_memory(64) | _DISK | {"origin.max_concurrency": 256},
                           [Trickle(files=200, size=20 * MIB, seconds=3)]),
    "growing-pages": Scenario(_memory(16), [Grow(generations=7, bytes_each=16 * MIB, first_size=4000, small_every=2,
                                                 most_growth=20 * MIB)]),
    "large-sitemap": Scenario(_memory(32), [Warm(pages=500, sitemap_size=45 * MIB)]),
    "unread-pictures": Scenario(_memory(32) | _DISK | _HTTP2,
                                [LeaveUnread(what="stored", streams=256, size=400 * KIB)]),
    "slow-readers-of-all-memory": Scenario(_memory(16) | _HTTP2 | _ESI | _FLEET, [
        Assemble(lasts=2, views=100, size=100 * KIB, fragment_size=50 * KIB),
        LeaveUnread(lasts=1, what="stored", clients=4, size=2 * MIB, how="slow")]),
    "unread-includes": Scenario(_ESI | _HTTP2 | {"workers": 1},
                                [LeaveUnread(what="includes", clients=4, streams=256)]),
    "slow-seeks": Scenario(_SLICES | {"origin.max_concurrency": 16}, [SeekSlowly(viewers=30)]),
    "refused-seeks": Scenario(_SLICES, [SeekInVain(viewers=40, trouble="403"), SeekInVain(viewers=40, trouble="429")]),
    "stalled-seeks": Scenario(_SLICES, [SeekInVain(viewers=20, trouble="stall")]),
    "etag-by-replica": Scenario(_SLICES | {"origin.url": "replicas"}, [Seek(size=64 * MIB, etag_by_replica=True)]),
    "dead-slices": Scenario(_memory(16) | _SLICES | {"cache.disk.max_size": "128MiB"},
                            [Archive(pages=400, size=80 * KIB), Seek(size=20 * MIB, changes=7)]),
    "large-fragment": Scenario(_SLICES | _ESI, [Assemble(views=30, fragment_size=2 * MIB)]),
    "large-json": Scenario({"cache.max_object": "1MiB"}, [Download()]),
    "large-json-among-downloads": Scenario(_memory(32) | _DISK | _HTTP2 | {"cache.max_object": "256KiB"}, [
        Trickle(files=120, size=20 * MIB), SeekSlowly(lasts=1, viewers=30), Download()]),
    "range-of-assembled-page": Scenario(_ESI, [Assemble(sharing="private", ranged=True)]),
    "idle-bans": Scenario(_FLEET, [PurgeNothing(kind="app-ban", count=1200)]),
    "bans-while-stopped": Scenario(_FLEET | _DISK, [Archive(pages=300), Restart(bans_meanwhile=4000)]),
    "idle-tag-purges": Scenario(_memory(64) | _DISK,
                                [Archive(pages=300), PurgeNothing(kind="app-tags", together=48, tags=1000)]),
    "purge-while-frozen": Scenario(_FLEET | _DISK, [FreezeRedis(lasts=2), Purge(), Restart()]),
    "upgrade-with-backlog": Scenario(_memory(16) | _FLEET | _DISK, [
        FreezeRedis(lasts=2), PurgeNothing(kind="app-tags", tags=1000, node=1), Upgrade(node=1)]),
    "purge-before-a-gap": Scenario(_memory(32) | _FLEET | _DISK, [
        Purge(kind="app-prefix"), PurgeNothing(kind="app-tags", together=48, tags=1000), Upgrade()]),
    "purge-while-observing": Scenario({}, [Observe(), Purge(kind="app-ban"), Purge(kind="app-tags"), Reload()]),
    "halved-memory": Scenario(_memory(64) | _DISK, [Archive(pages=300, size=180 * KIB), Upgrade(),
                                                    Reload(key="cache.max_memory", value="32MiB")]),
    "streams-in-upgrade": Scenario({}, [Listen(lasts=2), Listen(lasts=1, websocket=True), Upgrade()]),
}
