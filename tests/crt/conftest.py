import pytest

from second_opinion import crt


@pytest.fixture(scope="session")
def hospital():
    return crt.simulate_hospital(500, notes=4, seed=3)


@pytest.fixture(scope="session")
def records(hospital):
    return crt.with_findings(crt.read_hospital(hospital))


@pytest.fixture(scope="session")
def cohort(records):
    return crt.build_cohort(records)


@pytest.fixture(scope="session")
def y(cohort):
    return cohort.patients["reduced_benefit"].to_numpy(int)


@pytest.fixture(scope="session")
def split(y):
    return crt.split_patients(y)


@pytest.fixture(scope="session")
def past(records, cohort):
    return crt.before_implant(records, cohort)


@pytest.fixture(scope="session")
def features(past, split):
    return crt.with_note_vectors(crt.make_features(past), past.tables["notes"], split[0], 8)
