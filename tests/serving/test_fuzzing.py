"""Schemathesis sends requests that fit the OpenAPI schema, and requests that do not."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

POSTED = ("/rank", "/recommend", "/retrieve", "/events", "/items", "/users")


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@pytest.mark.parametrize("path", POSTED)
def test_no_request_gets_a_server_error(client, path, mode):
    api = schemathesis.openapi.from_dict(client.get("/openapi.json").json())

    @given(api[path]["POST"].as_strategy(generation_mode=mode))
    @settings(max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    def send(case):
        case.call_and_validate(str(client.base_url), checks=[not_a_server_error, response_schema_conformance])

    send()
