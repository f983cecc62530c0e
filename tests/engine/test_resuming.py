import errno
from pathlib import Path

import pytest
from support.scripted import PROBLEM, engine_for, run_one, scripted

from minicpm_math.errors import InputError, StorageError
from minicpm_math.runs.folder import RunFolder
from minicpm_math.runs.records import Problem
from minicpm_math.simulator.model import Script

VOTE = {"mode": "solve", "solvers": 2, "early_stop": False}


def model(**options):
    return scripted({"*": Script("Hm.", r"\boxed{4}", filler=300)}, **options)


async def test_a_finished_run_needs_no_server(tmp_path):
    first, _ = await run_one(model(), out=tmp_path, **VOTE | {"seed": None})
    gone = model()
    gone.kill()
    again, _ = await run_one(gone, out=tmp_path, **VOTE | {"seed": None})
    assert again == first


async def test_more_samples_and_more_problems_add_to_a_run(tmp_path):
    await run_one(model(), out=tmp_path, **VOTE)
    server = model()
    outcome, _ = await run_one(server, out=tmp_path, **VOTE | {"solvers": 3})
    assert (outcome.votes, [ask.call for ask in server.asks]) == ({"4": 3}, ["S3"])

    problems = [Problem(name, "Sum?") for name in "abc"]
    await engine_for(model(), problems=problems[:2], out=tmp_path / "set", **VOTE).run()
    server = model()
    results = await engine_for(server, problems=problems, out=tmp_path / "set", **VOTE).run()
    assert (list(results), {ask.problem for ask in server.asks}) == (["a", "b", "c"], {"c"})


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"temperature": 0.1}, r"temperature \(0.9 there, 0.1 here\)"),
        ({"solvers": 1}, "solvers"),
        ({"seed": 2}, "seed"),
        ({"problem": Problem("problem", "Another.")}, "the text of"),
        ({"mode": "prove"}, "command"),
    ],
)
async def test_a_change_of_results_is_refused_by_name(tmp_path, change, named):
    await run_one(model(), out=tmp_path, **VOTE)
    before = (tmp_path / "run.json").read_bytes()
    with pytest.raises(InputError, match=named):
        await run_one(model(), out=tmp_path, **VOTE | change)
    assert (tmp_path / "run.json").read_bytes() == before


async def test_another_model_is_refused(tmp_path):
    await run_one(model(), out=tmp_path, **VOTE)
    with pytest.raises(InputError, match="other here"):
        await run_one(model(name="other"), out=tmp_path, **VOTE | {"solvers": 3})
    assert RunFolder(tmp_path).results()["problem"].votes == {"4": 2}


async def test_two_engines_cannot_write_one_run(tmp_path):
    async with engine_for(model(), out=tmp_path, **VOTE) as engine:
        await engine.run()
        with pytest.raises(StorageError, match="Another process"):
            await run_one(model(), out=tmp_path, **VOTE)


async def test_a_users_files_are_not_overwritten(tmp_path):
    (tmp_path / "results.jsonl").write_text("mine")
    with pytest.raises(InputError, match="overwrite"):
        await run_one(model(), out=tmp_path, **VOTE)
    assert [path.name for path in tmp_path.iterdir()] == ["results.jsonl"]


async def test_damage_is_reported_and_left_alone(tmp_path):
    await run_one(model(), out=tmp_path, **VOTE)
    journal = RunFolder(tmp_path).journal_path(PROBLEM.id)
    journal.write_bytes(damaged := journal.read_bytes().replace(b"Hm.", b"Um.", 1))
    with pytest.raises(StorageError, match="damaged at line"):
        await run_one(model(), out=tmp_path, **VOTE | {"solvers": 3})
    assert journal.read_bytes() == damaged


async def test_a_full_disk_stops_the_run_and_it_resumes(tmp_path, monkeypatch):
    engine = engine_for(model(), out=tmp_path, **VOTE)
    real_open = Path.open

    def full(path, mode="r", *args, **kwargs):
        if engine.tokens and mode != "rb":
            with real_open(path, mode) as file:
                file.write(b'{"half')
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        with pytest.raises(StorageError, match="No space left"):
            await engine.run()
    outcome, _ = await run_one(model(), out=tmp_path, **VOTE)
    assert outcome.votes == {"4": 2}
