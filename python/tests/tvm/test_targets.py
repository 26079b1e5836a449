"""The server knows the tags and defaults of TVM 0.27."""

import target_suite


def test_each_tag_finds_the_records_of_its_target(client):
    target_suite.check_tags(client)


def test_each_kind_finds_the_records_that_have_its_defaults(client):
    target_suite.check_defaults(client)
