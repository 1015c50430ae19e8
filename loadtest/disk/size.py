"""What the folder takes at any moment, while it is overfilled several times."""

from concurrent.futures import ThreadPoolExecutor

from loadtest.disk import tier
from loadtest.harness.processes import Server, scratch_folder
from loadtest.harness.report import Targets
from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import Origin, noise, serving

SIZE, MEMORY = 64 * tier.MIB, 16 * tier.MIB


def _overfill(server: Server, origin: Origin) -> None:
    for number, body in enumerate((200, 32 << 10, 200, 2 * tier.MIB, 32 << 10)):
        keys = 2 * SIZE // (body + 1000)
        traffic = Traffic(origin.publish(f"tagged_{number}", noise(body, keys), keys), connections=4, spin=False)
        load.run(server, traffic, "fill")
        load.run(server, traffic, "closed", seconds=5)
        server.admin("/purge", {"tag": "digit-3"})


def run(targets: Targets) -> None:
    with serving() as origin, scratch_folder() as folder, ThreadPoolExecutor(1) as beside:
        with tier.herdless(origin.port, folder, MEMORY, SIZE) as server:
            filling = beside.submit(_overfill, server, origin)
            samples = []
            while not filling.done():
                samples.append(tier.bytes_used(server, folder) / SIZE)
            filling.result()
            written = server.admin("/stats")["disk_written_bytes_total"] / SIZE
    targets.check(max(samples) <= 1.05 and written > 2,
                  f"at most {max(samples):.3f} times max_size in {len(samples)} samples, for a target of 1.05, "
                  f"while {written:.1f} times it was written")
