import pytest

from msped_eval.reproduction.subsets import DATASETS
from msped_eval.streets import write_streets


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """A tiny synthetic set for each of the papers' data sets."""
    folder = tmp_path_factory.mktemp("streets")
    return {
        name: write_streets(folder / name, n_train=4, n_test=4, size=(128, 192), seed=seed)
        for seed, name in enumerate(DATASETS)
    }
