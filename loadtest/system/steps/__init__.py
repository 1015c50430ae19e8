"""Every kind of step that a seed may draw."""

from loadtest.system.steps import faults, files, greedy, purges, visitors
from loadtest.system.steps.step import Step

STEPS: list[type[Step]] = [
    visitors.Herd, visitors.Members, visitors.Assemble, visitors.Archive, visitors.Grow, visitors.Warm, visitors.Listen,
    greedy.Upload, greedy.LeaveUnread, greedy.Trickle,
    files.Download, files.Seek, files.SeekSlowly, files.SeekInVain,
    purges.Purge, purges.PurgeNothing,
    faults.FailPage, faults.StopOrigin, faults.Reload, faults.Observe, faults.Upgrade, faults.Restart, faults.Kill,
    faults.FreezeRedis,
]
