import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream.features.groups import Groups

ACTIONS = st.sampled_from(["put", "open", "evict", "restore", "fork"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(ACTIONS, st.sampled_from("abcd"), st.integers(0, 4)), max_size=40))
def test_groups_behave_as_a_dict_of_tables_in_order_of_use(steps):
    groups, plain = Groups(np.zeros((1, 2))), {}
    for i, (action, name, size) in enumerate(steps):
        if action == "put":
            plain.pop(name, None)
            plain[name] = np.full((size, 2), float(i))
            groups.put(name, plain[name])
        elif action == "open":
            plain[name] = plain.pop(name, np.zeros((1, 2))) + 1
            groups.open(name)[:] += 1
        elif action == "evict":
            groups.evict(2)
            plain = dict(list(plain.items())[-2:])
        elif action == "restore":
            groups.restore(groups.state())
        else:
            groups.fork().open(name)[:] = -1
        found = [(each, groups.peek(each).tolist()) for each in groups.places]
        assert found == [(each, table.tolist()) for each, table in plain.items()]
