import json
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

ITEMS = [f"d{k}" for k in range(1, 121, 3)]


def post(client, route, body):
    response = client.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def scores(answer):
    return {one["item"]: one["score"] for one in answer["items"]}


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_the_command_line_python_and_http_give_one_answer(client, engine, run):
    post(client, "/events", [{"user": "u3", "item": "d7", "action": "order"}, {"user": "u3", "item": "fresh"}])
    post(client, "/events", [{"user": "u4", "item": "fresh", "category": "pizza"}])
    place, items = {"lat": 31.2, "lon": 121.5}, [*ITEMS, "fresh"]
    served = post(client, "/rank", {"user": "u3", "items": items, **place})
    time = served["context"]["time"]
    assert abs(datetime.fromisoformat(time) - datetime.now(UTC)) < timedelta(minutes=1)
    flags = ["--workspace", engine.path, "--user", "u3", "--time", time, "--lat", 31.2, "--lon", 121.5, "--json"]
    assert served["items"] == engine.rank("u3", items, time=time, **place)["items"]
    assert served["items"] == json.loads(run("rank", *flags, *items)[1])["items"]
    served = post(client, "/recommend", {"user": "u3", "time": time, **place})
    assert served["items"] == engine.recommend("u3", time=time, **place)["items"]
    assert served["items"] == json.loads(run("recommend", *flags)[1])["items"]
    served = post(client, "/retrieve", {"user": "u3", "item": "d7", "time": time})
    assert served["source"] == "cypher"
    assert served["centers"] == engine.retrieve("u3", "d7", time=time)["centers"]


@pytest.mark.parametrize("ahead", [None, 90], ids=["no time", "a clock that runs ahead"])
def test_a_new_user_is_personalised_by_their_first_click(client, ahead):
    user = f"newcomer {ahead}"
    before = post(client, "/recommend", {"user": user, "n": 120})
    last = before["items"][-1]["item"]
    when = {"time": (datetime.now(UTC) + timedelta(seconds=ahead)).isoformat()} if ahead else {}
    post(client, "/events", [{"user": user, "item": last, **when}])
    after = post(client, "/recommend", {"user": user, "n": 120})
    assert (before["known_user"], after["known_user"]) == (False, True)
    assert last in list(scores(after))[:10]


def test_a_retried_event_counts_once(client, engine):
    before, rows = engine.status()["events"], [{"user": "u5", "item": "d1", "event_id": "once"}]
    assert post(client, "/events", rows) == {"stored": 1, "repeated": 0, "forgotten": 0}
    assert post(client, "/events", rows) == {"stored": 0, "repeated": 1, "forgotten": 0}
    post(client, "/recommend", {"user": "u5"})
    assert engine.status()["events"] == before + 1


def test_item_changes_apply_at_once(client):
    top = post(client, "/recommend", {"user": "u6"})["items"][0]["item"]
    post(client, "/items", [{"item": top, "hidden": True}, {"item": "novelty", "title": "New", "category": "pizza"}])
    assert top not in scores(post(client, "/recommend", {"user": "u6", "n": 500}))
    assert post(client, "/recommend", {"user": "u6", "only": ["novelty"]})["items"][0]["title"] == "New"
    post(client, "/items", [{"item": top, "hidden": False}])
    assert top in scores(post(client, "/recommend", {"user": "u6"}))


def test_ids_come_back_as_text(client):
    answer = post(client, "/rank", {"user": 9007199254740993, "items": [7, "007", " 店铺 "], "request": 12})
    assert (answer["user"], answer["request"], set(scores(answer))) == ("9007199254740993", "12", {"7", "007", "店铺"})


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("/rank", '{"user": "u1"}', "items"),
        ("/rank", '{"user": " ", "items": []}', "user"),
        ("/rank", '{"user": "u1", "items": [1.5]}', "items.0"),
        ("/rank", '{"user": "\\ud800", "items": []}', "user"),
        ("/rank", '{"user": "u1", "items": [], "lat": NaN, "lon": 0}', "lat"),
        ("/rank", '{"user": "u1", "items": [], "lat": 3}', "both lat and lon"),
        ("/rank", '{"user": "u1", "items": [], "time": "soon"}', "soon"),
        ("/rank", "{", "JSON"),
        ("/recommend", '{"user": "u1", "n": 0}', "n:"),
        ("/recommend", '{"user": "u1", "size": 3}', "size"),
        ("/events", '{"user": "u1", "item": "d1"}', "list"),
        ("/events", '[{"user": "u1", "item": "d1"}, {"user": "u1", "item": "d1", "action": "wave"}]', "wave"),
        ("/events", "[" * 100_000, "body"),
    ],
    ids=range(13),
)
def test_a_mistake_is_named_and_stores_nothing(client, engine, route, body, named):
    before = engine.store.mark()
    response = client.post(route, content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 422)
    assert named in response.json()["detail"]
    assert engine.store.mark() == before


def test_a_body_that_is_not_sent_as_json_says_so(client):
    assert "Content-Type" in client.post("/rank", data={"user": "u1"}).json()["detail"]


def test_metrics_count_stages_and_cache_hits(client):
    before = metrics(client)
    for _ in range(3):
        post(client, "/rank", {"user": "u77", "items": ITEMS})
    after = metrics(client)

    def gain(*key):
        return after[key] - before.get(key, 0)

    assert (gain("glsm_history_cache_total", "miss"), gain("glsm_history_cache_total", "hit")) == (1, 2)
    assert gain("glsm_requests_total", "/rank", "200") == 3
    for stage in ("events", "history", "features", "model", "log"):
        assert gain("glsm_stage_seconds_count", "/rank", stage) == 3


@pytest.mark.parametrize("headers", [{"Host": "shop.example"}, {"Origin": "https://shop.example"}])
def test_with_no_key_other_sites_are_refused(client, headers):
    assert client.post("/recommend", json={"user": "u1"}, headers=headers).status_code == 403


def test_the_key_and_the_size_limit(serve, engine):
    client = serve(engine.path, {"serving.max_body_megabytes": 0.01}, "sesame")
    assert {client.get(path).status_code for path in ("/health", "/", "/docs", "/openapi.json")} == {200}
    paths = client.get("/openapi.json").json()["paths"]
    closed = [(verb, path) for path in paths for verb in paths[path] if path != "/health"]
    for headers in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": b"Bearer \xff"}):
        for verb, path in [*closed, ("get", "/console/users"), ("get", "/console/user?id=u1")]:
            assert client.request(verb, path, headers=headers).status_code == 401
    client.headers["Authorization"] = "Bearer sesame"
    assert post(client, "/recommend", {"user": "u1"})["items"]
    assert client.post("/events", content=b" " * 11_000).status_code == 413
    assert client.post("/events", content=iter([b" " * 1000] * 11)).status_code == 413


def test_serving_beyond_loopback_needs_a_key(run, engine):
    code, _, error = run("serve", "--workspace", engine.path, "--host", "0.0.0.0")
    assert code == 2 and "GLSM_API_KEY" in error


def test_a_port_in_use_is_named(run, engine, client):
    code, _, error = run("serve", "--workspace", engine.path, "--port", client.base_url.port)
    assert code == 2 and "--port" in error
