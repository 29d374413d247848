import itertools
import json
import logging
from types import SimpleNamespace

import pytest

from eco_host import ConfigError, EcoError

KEY = "plain-looking-credential"
CAT, CAR = "my cat sleeps", "the car needs oil"


def found(hits):
    return [hit.node.content for hit in hits]


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("eco_memory_tree.embedding.time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def memory(open_memory, service, pauses):
    memory = open_memory(embeddingEndpoint=service.url, embeddingApiKey=KEY, embeddingModel="small")
    memory.add(CAT)
    memory.add(CAR)
    return memory


def test_add_never_embeds_and_a_search_finds_by_meaning(memory, service):
    assert service.requests == []
    for search in (memory.search, memory.vector_search):
        hits = search("kitten")
        assert (found(hits), hits.vector_enabled, hits[0].similarity) == ([CAT], True, pytest.approx(1))
    assert service.requests[1] == {
        "model": "small",
        "input": [CAT, CAR],
        "path": "/v1/embeddings",
        "auth": f"Bearer {KEY}",
    }
    assert memory.search("storm") == []


def test_each_text_is_embedded_once_in_batches_across_hosts(memory, open_memory, service, embed):
    for i in range(100):
        memory.add(f"note {i % 70}")
    memory.search("kitten")
    memory.add(CAT)
    other = open_memory(embeddingEndpoint=service.url.removesuffix("/embeddings"), embeddingModel="small")
    assert found(other.search("feline")) == [CAT, CAT]
    assert len(embed.texts) == len(set(embed.texts)) == 74
    assert len(service.requests) == 5
    assert {request["path"] for request in service.requests} == {"/v1/embeddings"}


def test_vectors_follow_changes_by_another_host(memory, open_memory, embed):
    cat, car = memory.search("kitten")[0].node, memory.search("vehicle")[0].node
    other = open_memory()
    other.update(cat.id, content="rain today")
    other.update(car.id, score=5, tags=["x"])
    embed.texts.clear()
    assert (found(memory.search("kitten")), found(memory.search("storm"))) == ([], ["rain today"])
    assert embed.texts == ["kitten", "rain today", "storm"]
    other.remove(car.id)
    other.add("new engine")
    assert found(memory.vector_search("vehicle", 1)) == ["new engine"]
    assert memory.stats()["nodes_with_embedding"] == 2


def test_another_model_embeds_everything_again(memory, open_memory, service, embed):
    memory.search("kitten")
    assert found(open_memory(embeddingEndpoint=service.url, embeddingModel="large").search("kitten")) == [CAT]
    assert embed.texts.count(CAT) == 2


def test_a_function_without_a_name_is_known_by_its_vectors(memory, embed):
    memory.set_embedding_fn(lambda texts: embed(texts))
    memory.search("kitten")
    memory.set_embedding_fn(lambda texts: embed(texts))
    assert found(memory.search("kitten")) == [CAT]
    assert embed.texts.count(CAT) == 1
    memory.set_embedding_fn(lambda texts: [vector[::-1] for vector in embed(texts)])
    assert found(memory.search("kitten")) == [CAT]


@pytest.mark.parametrize(("weight", "first"), [(0, [CAR]), (0.2, [CAR, CAT]), (0.8, [CAT, CAR]), (1, [CAT])])
def test_the_weight_decides_between_keywords_and_vectors(memory, open_memory, service, weight, first):
    assert (
        found(open_memory(embeddingEndpoint=service.url, vectorWeight=weight).search("kitten oil")) == first
    )


def test_a_model_that_finds_all_texts_alike_does_not_upset_the_keywords(open_memory):
    memory = open_memory()
    for content in ("温室夜间温度", "温室", "面包"):
        memory.add(content)
    memory.set_embedding_fn(
        lambda texts: [[1, 0, 1] if "?" in text else [1, 1, 0.1 * (text == "温室")] for text in texts]
    )
    assert memory.search("温室的温度?")[0].node.content == "温室夜间温度"


def test_429_and_5xx_are_retried_after_the_pause_that_the_service_asks_for(memory, service, pauses):
    service.replies += [(429, {"Retry-After": "2"}, ""), (503, {}, "")]
    assert found(memory.search("kitten")) == [CAT]
    assert pauses == [2, 0.5]


@pytest.mark.parametrize(
    "replies",
    [
        [(500, {}, KEY)] * 4,
        [(401, {}, f"wrong key {KEY}")],
        [(400, {}, KEY)] * 2,
        [(429, {"Retry-After": "3600"}, "")],
        [(200, {}, f"<html>{KEY}")],
        [(200, {}, '{"data": []}')],
        [(200, {}, '{"data": [{"index": 1, "embedding": [1]}]}')],
        [(200, {}, json.dumps({"data": [{"index": 0, "embedding": [KEY]}]}))],
        [(200, {}, '{"data": [{"index": 0, "embedding": [1, 2]}]}')],
    ],
)
def test_a_failing_service_gives_keywords_leaks_no_key_and_is_tried_again(memory, service, replies, caplog):
    caplog.set_level(logging.DEBUG, "eco_host")
    service.replies += replies
    hits = memory.vector_search("cat")
    assert (found(hits), hits.vector_enabled, service.replies) == ([CAT], False, [])
    assert "embedding" in hits.hint
    assert "keywords alone" in caplog.text
    assert memory.stats()["vector_enabled"] is False
    assert KEY not in caplog.text + json.dumps([hits.to_json(), memory.stats()])
    assert found(memory.search("kitten")) == [CAT]


def test_a_service_that_is_down_gives_keywords(memory, service):
    service.shutdown()
    service.server_close()
    hits = memory.search("cat")
    assert (found(hits), hits.vector_enabled) == ([CAT], False)
    with pytest.raises(EcoError, match="did not answer"):
        memory.embed()


def test_a_service_with_small_limits_still_embeds_what_it_can(memory, service):
    service.refuses = lambda texts: len(texts) > 2 or any(len(text) > 500 or "veto" in text for text in texts)
    long = memory.add("rain " + "x " * 20_000)
    memory.add("veto")
    assert memory.search("storm")[0].node == long
    assert found(memory.search("kitten")) == [CAT]


def test_a_500_for_one_long_text_holds_up_no_other(memory, service, pauses):
    service.refusal, service.refuses = 500, lambda texts: any(len(text) > 500 for text in texts)
    long = memory.add("rain " + "x " * 2000)
    assert memory.search("storm")[0].node == long
    assert found(memory.search("kitten")) == [CAT]


def test_a_500_for_a_short_text_does_not_cost_it_its_vector(memory, service, pauses):
    service.refusal, service.refuses = 500, lambda texts: CAT in texts
    memory.add("x " * 2000)
    assert not memory.search("kitten").vector_enabled
    service.refuses = lambda texts: False
    assert found(memory.search("kitten")) == [CAT]


def test_a_mistyped_port_is_explained(open_memory):
    with pytest.raises(EcoError, match="embeddingEndpoint is not a valid URL"):
        open_memory(embeddingEndpoint="http://127.0.0.1:8o8o/v1").embed()


def test_a_long_backlog_is_worked_off_over_several_searches(memory, monkeypatch, embed):
    for i in range(40):
        memory.add(f"note {i}")
    clock = itertools.count(step=15)
    monkeypatch.setattr("eco_memory_tree.vectors.time", SimpleNamespace(monotonic=clock.__next__))
    hits = memory.search("cat")
    assert (found(hits), hits.vector_enabled) == ([CAT], False)
    assert "10 memories have no vector yet" in hits.hint
    assert memory.search("kitten").vector_enabled
    assert embed.texts.count(CAT) == 1


def test_after_a_slow_failure_searches_do_not_wait_again_for_a_while(memory, service, monkeypatch):
    clock = itertools.count(step=25)
    monkeypatch.setattr("eco_memory_tree.search.time", SimpleNamespace(monotonic=clock.__next__))
    service.replies.append((401, {}, ""))
    assert [memory.search("cat").vector_enabled for _ in range(4)] == [False, False, False, True]


def test_with_no_service_the_vector_tool_answers_from_keywords(host):
    host.call("eco_memory_add", {"content": CAT})
    value = host.call("eco_memory_vector_search", {"query": "cat"}).value
    assert (value["vector_enabled"], value["results"][0]["node"]["content"]) == (False, CAT)


@pytest.mark.parametrize(
    "settings",
    [
        {"embeddingApiKey": f"{KEY}\nx"},
        {"embeddingApiKey": [KEY]},
        {"embeddingEndpoint": f"example.invalid/?key={KEY}"},
        {"vectorWeight": 2},
        {"syncOnStart": True},
    ],
)
def test_a_bad_setting_is_named_without_quoting_the_key(open_memory, settings):
    with pytest.raises(ConfigError, match=r"(?i)embedding|weight|syncOnStart") as error:
        open_memory(**settings)
    assert KEY not in str(error.value)
