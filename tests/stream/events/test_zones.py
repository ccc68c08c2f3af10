import pytest

from headrace.stream.events.zones import zone


@pytest.mark.parametrize("name", ["localtime", "Europe", "Europe/__init__/x"])
def test_a_file_of_the_tz_database_that_names_no_place_is_refused(name):
    with pytest.raises(ValueError, match="unknown"):
        zone(name)
