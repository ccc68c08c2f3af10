from contextlib import closing, suppress

from kafka import errors
from kafka.cluster import ClusterMetadata

from tests.topics import eventually


def test_a_leader_gets_its_partitions_back_after_answers_that_lacked_the_topic(
    default_connection, name, monkeypatch
):
    with closing(default_connection.admin()) as admin:
        admin.create(name, 2)
    update = ClusterMetadata.update_metadata

    def without_topics(cluster, metadata):
        for topic in metadata.topics:
            topic.error_code, topic.partitions = errors.UnknownTopicOrPartitionError.errno, []
        update(cluster, metadata)

    with closing(default_connection.member(name, [name], "test", 6)) as member:
        before = eventually(member.poll)
        with monkeypatch.context() as patch:
            patch.setattr(ClusterMetadata, "update_metadata", without_topics)
            # The client raises if the answer is of this topic alone, as a refresh under way is.
            with suppress(errors.UnknownTopicOrPartitionError):
                member._consumer.topics()  # noqa: SLF001
            eventually(lambda: member.poll() is None)
        assert eventually(member.poll).partitions == before.partitions
