import psutil
import pytest

from scsc._adata import memory

UNLIMITED_IN_V1 = 9223372036854771712


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)

    def make(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return make


@pytest.mark.parametrize(
    ("own", "files"),
    [
        pytest.param("0::/", {"memory.max": 4000}, id="container-v2"),
        pytest.param(
            "4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 4000}, id="container-v1"
        ),
        pytest.param(
            "0::/slurm.scope/job_7/step_0/task_0",
            {
                "slurm.scope/job_7/memory.max": 4000,
                "slurm.scope/job_7/step_0/memory.max": 9000,
                "slurm.scope/job_7/step_0/task_0/memory.max": "max",
                "slurm.scope/job_8/memory.max": 10,
            },
            id="slurm-v2",
        ),
        pytest.param(
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step:0\n0::/",
            {
                "memory/memory.limit_in_bytes": UNLIMITED_IN_V1,
                "memory/other/memory.limit_in_bytes": 10,
                "memory/slurm/job_7/memory.limit_in_bytes": 9000,
                "memory/slurm/job_7/step:0/memory.limit_in_bytes": 4000,
            },
            id="slurm-v1",
        ),
    ],
)
def test_the_tightest_cgroup_above_the_process_is_the_limit(cgroups, own, files):
    cgroups(own, files)
    memory.refuse_if_too_large(4000, "This", "Ask for less.")
    with pytest.raises(MemoryError, match=r"This needs .* Ask for less"):
        memory.refuse_if_too_large(4001, "This", "Ask for less.")


def test_without_a_limit_it_is_the_machines_memory(cgroups):
    assert memory.memory_limit() == psutil.virtual_memory().total
    cgroups("4:memory:/\n0::/", {"memory/memory.limit_in_bytes": UNLIMITED_IN_V1})
    assert memory.memory_limit() == psutil.virtual_memory().total
