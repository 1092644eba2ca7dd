import os
import random
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import STORED, free_port, running, spi, until

from spi.errors import InputError
from spi.readers import partitions
from spi.readers.chats import read_chats
from spi.readers.entries import entries, entries_at, file_system
from spi.readers.formats.base import Reading
from spi.readers.messages import chunks, in_order
from spi.readers.writing import as_given
from spi.scoring import results, scores
from spi.scoring.cluster import job
from spi.scoring.cluster.connection import Cluster
from spi.scoring.cluster.shards import Shards
from spi.scoring.model import Model
from spi.scoring.scores import examine_here, merge, score

pytest.importorskip("distributed", reason="needs the dask extra")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="module")
def model():
    return Model.load(STORED / "models" / "evidence")


@pytest.fixture(scope="module")
def messages(corpus):
    """Forty authors between them, so that each is in many partitions."""
    return in_order(
        corpus.messages.with_columns(author=pl.format("demo:{}", pl.col("author").rank("dense") % 40))
    )


@pytest.fixture(scope="module")
def table(messages):
    """The messages as a user's table, in no order, with quotes and line ends in some cells."""
    text = pl.when(pl.col("line") % 7 == 0).then(pl.col("text") + ',\n"so"').otherwise("text")
    return as_given(messages).drop("source").with_columns(text=text).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    for module in (partitions, job):
        monkeypatch.setattr(module, "PARTITION_BYTES", 150_000)
    monkeypatch.setattr(job, "SHARD_PARTICIPANTS", 300)


@contextmanager
def dask(folder, workers, env=None):
    """Yield a scheduler's address and its workers, whose partitions are as small as the client's."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    (folder / "small.py").write_text(
        "from spi.readers import partitions as p\np.PARTITION_BYTES, p.BLOCK = 150_000, 5000"
    )
    with ExitStack() as stack:
        stack.enter_context(running(folder, "dask", "scheduler", "--port", port, *LOOPBACK))
        worker = [
            folder,
            "dask",
            "worker",
            address,
            "--nthreads",
            1,
            "--no-nanny",
            "--preload",
            "small.py",
            *LOOPBACK,
        ]
        yield address, [stack.enter_context(running(*worker, env=env)) for _ in range(workers)]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with dask(tmp_path_factory.mktemp("dask"), 2) as (address, _):
        yield address


def assert_same(model, messages, found):
    tables = found.authors, found.conversations, in_order(found.lines(None).collect()).lazy()
    for ours, theirs in zip(tables, score(model, messages), strict=True):
        assert_frame_equal(ours.collect(), theirs, check_row_order="line" in theirs, abs_tol=1e-6)
    assert found.authors.collect()["score"].is_sorted(descending=True, nulls_last=True)


def scored(model, address, shards, files, reading):
    return job.scored_on(Cluster.for_job(address, None, str(shards), STORED), model, files, reading, "chats")


def test_lines_that_wait_on_disk_give_the_same_result(model, messages, monkeypatch):
    monkeypatch.setattr(results, "HELD", 1000)
    with results.gathered(model, examine_here(model, chunks(messages, 700))) as found:
        assert_same(model, messages, found)


@pytest.mark.parametrize("detector", ["evidence", "maxent", "lstm"])
def test_pooling_steps_take_an_empty_share(detector, messages):
    model = Model.load(STORED / "models" / detector)
    rows = scores.examine(model, messages.head(20)).traces.clear()
    for step in model.detector.pooling_steps():
        rows = step.apply(rows)
    assert rows.schema["score"] == pl.Float64


def test_one_huge_conversation_scores_the_same_in_chunks(model, messages, monkeypatch):
    huge = messages.with_columns(conversation=pl.lit("demo:all"), line=pl.int_range(pl.len()))
    whole = score(model, huge)
    monkeypatch.setattr(scores, "CHUNK", 500)
    for ours, theirs in zip(score(model, huge), whole, strict=True):
        assert_frame_equal(ours, theirs, abs_tol=1e-9)


@given(st.lists(st.text('ab ,"\n', max_size=6), min_size=1, max_size=40), st.integers(1, 60))
def test_the_pieces_of_a_csv_file_hold_its_rows(tmp_path_factory, texts, size):
    path = tmp_path_factory.mktemp("pieces") / "chats.csv"
    pl.DataFrame({"conversation": "c", "author": "a", "text": texts}).write_csv(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partitions, "BLOCK", 30 + size)
        patch.setattr(partitions, "PARTITION_BYTES", 1)
        pieces = partitions.pieces_of(entries(path)[0], 0, Reading())
    rows = pl.concat(table for piece in pieces for table in partitions.read_piece(piece, Reading()))
    assert rows["text"].to_list() == texts


@pytest.mark.parametrize(
    ("detector", "kind"), [("evidence", "csv"), ("evidence", "parquet"), ("maxent", "csv"), ("lstm", "csv")]
)
def test_workers_read_their_own_partitions(detector, kind, table, scheduler, tmp_path):
    model, reading, folder = Model.load(STORED / "models" / detector), Reading(), tmp_path / "chats"
    folder.mkdir()
    unreadable = table.head(1).with_columns(
        conversation=pl.lit("quiet"), author=pl.lit("mute"), text=pl.lit("")
    )
    # The second file repeats some of the first.
    for name, part in {"a": table, "b": pl.concat([table.head(50), unreadable])}.items():
        part.write_csv(folder / f"{name}.csv") if kind == "csv" else part.write_parquet(
            folder / f"{name}.parquet", row_group_size=500
        )
    with scored(model, scheduler, tmp_path / "shards", entries(folder), reading) as found:
        assert len(list(tmp_path.glob("shards/*/*/*/done"))) > 4
        assert_same(model, read_chats(folder, alone := Reading()), found)
    assert (+reading.skipped, reading.notes) == (+alone.skipped, [])
    assert not list((tmp_path / "shards").iterdir())


def test_an_export_that_is_newest_first_is_turned_round_as_a_whole(model, messages, scheduler, tmp_path):
    times = pl.datetime(2026, 1, 1) + pl.duration(minutes=pl.int_range(pl.len()) // 3)
    as_given(messages).drop("line", "source").with_columns(time=times).reverse().write_csv(
        path := tmp_path / "a.csv"
    )
    with scored(model, scheduler, tmp_path / "shards", entries(path), reading := Reading()) as found:
        assert_same(model, read_chats(path), found)
    assert not reading.notes


def test_dates_that_a_piece_cannot_decide_are_read_by_the_client(model, table, scheduler, tmp_path):
    days = [f"{random.Random(row).randint(1, 12):02}/01/2026 10:00" for row in range(len(table) - 1)]
    table.drop("line").with_columns(time=pl.Series([*days, "01/13/2026 10:00"])).write_csv(
        path := tmp_path / "a.csv"
    )
    with scored(model, scheduler, tmp_path / "shards", entries(path), reading := Reading()) as found:
        assert_same(model, read_chats(path), found)
    assert reading.notes == [job.READ_HERE]


def test_a_bad_row_is_named_by_its_place_in_the_whole_file(model, table, scheduler, tmp_path):
    table.write_csv(path := tmp_path / "a.csv")
    path.write_text(path.read_text() + "c,1,a,,hi,extra\n")
    with (
        pytest.raises(InputError, match=f"Row {len(table) + 2} has more cells"),
        scored(model, scheduler, tmp_path / "shards", entries(path), Reading()),
    ):
        pass


def test_chunks_of_the_store_are_examined_in_order(model, messages, scheduler, tmp_path):
    cluster = Cluster.for_job(scheduler, None, str(tmp_path), tmp_path)
    found, expected = (merge(way(model, chunks(messages, 700))) for way in (cluster.examine, examine_here))
    for ours, theirs in zip(found, expected, strict=True):
        assert_frame_equal(ours, theirs)


@contextmanager
def s3_server(folder):
    """Yield the address of SeaweedFS."""
    weed = shutil.which("weed") or pytest.skip("needs SeaweedFS, whose program is weed")
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    options = [f"-{name}.port={port}" for name, port in ports.items()]
    options += [f"-{name}.port.grpc={free_port()}" for name in ports]
    private = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    command = [
        weed,
        "server",
        "-s3",
        "-dir=.",
        "-volume.max=100",
        "-master.volumeSizeLimitMB=64",
        *private,
        *options,
    ]
    with subprocess.Popen(command, cwd=folder, env=os.environ | S3_KEYS, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: is_listening(ports["s3"]), pause=0.2)
            yield f"http://127.0.0.1:{ports['s3']}"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_job_on_s3_resumes_and_outlives_a_killed_worker(model, table, tmp_path, monkeypatch):
    table.write_csv(path := tmp_path / "chats.csv")
    with ExitStack() as stack:
        keys = S3_KEYS | {"AWS_ENDPOINT_URL": stack.enter_context(s3_server(tmp_path))}
        for name, value in keys.items():
            monkeypatch.setenv(name, value)
        s3, _ = file_system("s3://bucket")
        s3.mkdir("bucket")
        s3.put_file(path, "bucket/day/chats.csv")
        address, (doomed, _) = stack.enter_context(dask(tmp_path, 2, keys))

        def finished():
            s3.invalidate_cache()
            found = s3.find("bucket/shards", detail=True)
            return {name: facts["LastModified"] for name, facts in found.items() if name.endswith("/done")}

        def run(then):
            with scored(
                model, address, "s3://bucket/shards", entries_at("s3://bucket/day"), Reading()
            ) as found:
                return then(found)

        with pytest.raises(ZeroDivisionError):
            run(lambda found: 1 / 0)
        # As if the job had been stopped after two partitions.
        every = finished()
        s3.rm(list(every)[2:])
        kept = finished()

        def check(found):
            assert_same(model, read_chats(path), found)
            return finished()

        with ThreadPoolExecutor(1) as thread:
            resumed = thread.submit(run, check)
            until(lambda: len(finished()) > 2, pause=0.01)
            os.kill(doomed.pid, signal.SIGKILL)
            assert not resumed.done()
            at_the_end = resumed.result()
        assert at_the_end.keys() == every.keys()
        assert kept.items() <= at_the_end.items()
        assert not finished()


def test_shards_keep_their_host_and_make_their_folders(model, tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "pyftpdlib", "-i", "127.0.0.1", "-p", str(port), "-w", "-d", tmp_path]
    with subprocess.Popen([*command, "-u", "spi", "-P", "secret"], stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: is_listening(port), pause=0.1)
            shards = Shards.for_job(f"ftp://spi:secret@127.0.0.1:{port}/new/place", tmp_path)
            shards.put_model(model)
            assert shards.get_model(model.identity).identity == model.identity
            assert "secret" not in repr(shards)
            shards.delete()
            assert not list((tmp_path / "new" / "place").iterdir())
        finally:
            server.kill()


def test_local_workers_write_what_one_process_does(workspace):
    for out, options in {"one": [], "many": ["--workers", 1]}.items():
        model = ["--model", STORED / "models" / "evidence"]
        spi(workspace, "score", STORED / "chats.csv", *model, "--out", out, "--budget", 1, *options)
    for name in ("authors.csv", "conversations.csv", "lines.csv", "report.html", "summary.json"):
        assert (workspace / "one" / name).read_text() == (workspace / "many" / name).read_text()
    assert not list((workspace / ".spi" / "shards").iterdir())
