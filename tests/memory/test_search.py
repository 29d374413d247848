import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eco_host import EcoError


def found(hits):
    return [hit.node.content for hit in hits]


@pytest.mark.parametrize(
    ("content", "queries"),
    [
        ("明天用docker发布新版本", ["发布", "docker", "版", "DOCKER发布", "ｄｏｃｋｅｒ", "什么时候发布？"]),
        ("猫很可爱", ["我的猫呢"]),
        ("서울에서 회의가 있습니다", ["서울", "회의", "회의는"]),
        ("東京でラーメンを食べた", ["ラーメン", "東京", "ﾗｰﾒﾝ"]),
        ("ฉันชอบกินข้าวผัด", ["ข้าว"]),
        ("मुझे किताब पसंद है", ["किताब"]),
        ("Встреча в Москве", ["москва", "ВСТРЕЧИ"]),
        ("Новый большой дом", ["новая", "большие", "НОВЫИ\u0306"]),
        ("Docker™ œuvre №17", ["docker", "oeuvre", "17"]),
        ("Café on the Straße in Łódź", ["cafe", "CAFÉ", "cafe\u0301", "strasse", "lodz"]),
        (
            "Fix the sign-in page in src/app.py",
            ["sign-in", "sign in", "src/app.py", "app.py", '"fix', "page*"],
        ),
        ("Ann's children were running and bought kites", ["ann", "runs", "buy", "child", "kite"]),
        ("To be or not to be", ["to be", "NOT", "OR", "don't"]),
        ("Written in C++ with max_retry_count 42 🍞", ["c++", "retry", "42", "🍞"]),
    ],
)
def test_each_query_finds_its_memory_and_no_other(memory, content, queries):
    memory.add("Unrelated filler, C# 无关内容")
    memory.add(content)
    assert {query: found(memory.search(query)) for query in queries} == {
        query: [content] for query in queries
    }


@pytest.mark.parametrize(
    "query", ["zebra", "the zebra", "发票", "", " ", '"', "*", "(", "a:b^", "\x00", "\ud83c"]
)
def test_a_query_that_matches_nothing_returns_nothing(memory, query):
    memory.add("the plan 发布", 100)
    assert memory.search(query) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.text(), st.text("ab #+~'\"-发布", max_size=12))
def test_any_text_is_a_valid_query_and_content(memory, before, after):
    memory.search(before + after)
    node = memory.add(f"{before} marker {after}")
    assert memory.search(node.content)[0].node == node
    memory.remove(node.id)


def test_a_mebibyte_of_accents_on_one_letter_is_indexed(memory):
    node = memory.add("needle" + "\u0301\u0316" * 250_000)
    assert memory.search("needle")[0].node == node


def test_relevance_is_bm25(memory):
    for content in ("apple apple pear", "apple fig plum kiwi lime", "fig"):
        memory.add(content, 0)

    def bm25(count, length, holders):
        rarity = math.log(1 + (3 - holders + 0.5) / (holders + 0.5))
        return rarity * count * 2.2 / (count + 1.2 * (0.5 + 0.5 * length / 3))

    first, second = memory.search("apple pear")
    assert first.relevance / second.relevance == pytest.approx(
        (bm25(2, 3, 2) + bm25(1, 3, 1)) / bm25(1, 5, 2)
    )


def test_score_orders_equal_matches_however_many_but_does_not_beat_a_better_match(memory):
    vital = memory.add("deploy notes", 9)
    for _ in range(60):
        memory.add("deploy notes")
    assert memory.search("deploy", 1)[0].node == vital
    better = memory.add("deploy rollback", 0)
    memory.update(vital.id, score=10**6)
    assert memory.search("deploy rollback", 1)[0].node == better


def test_neighbours_of_a_match_come_in_as_context_after_it(memory):
    parent = memory.add("chat")
    for content in ("far", "two before", "before", "Which database?", "Postgres", "two after", "far too"):
        memory.add(content, parent_id=parent.id)
        memory.add("a root between")
    first, *rest = memory.search("database")
    assert (first.node.content, first.matched) == ("Which database?", True)
    assert set(found(rest)) == {"two before", "before", "Postgres", "two after"}
    assert not any(hit.matched for hit in rest)
    assert len(memory.search("database", 2)) == 2


def test_roots_are_not_each_others_context(memory):
    for content in ("one", "database", "three"):
        memory.add(content)
    assert found(memory.search("database")) == ["database"]


def test_a_match_rises_with_its_best_sibling_even_a_distant_one(memory):
    near, other = memory.add("near"), memory.add("other")
    lifted = memory.add("tickets", parent_id=near.id)
    for content in ("a", "b", "c", "Lisbon tickets booked"):
        memory.add(content, parent_id=near.id)
    plain = memory.add("tickets", parent_id=other.id)
    order = [hit.node for hit in memory.search("Lisbon tickets")]
    assert order.index(lifted) < order.index(plain)


def test_filters_apply_before_the_limit_and_to_context(memory):
    work = memory.add("work")
    team = memory.add("team", parent_id=work.id)
    wanted = memory.add("a long plan for the coming quarter", tags=["Weekly Plan", "q"], parent_id=team.id)
    memory.add("beside it", tags=["weekly"], parent_id=team.id)
    for _ in range(40):
        memory.add("plan", tags=["q"])
    assert memory.search("plan", 1, under=work.id)[0].node == wanted
    assert found(memory.search("plan", tags=["#weekly plan", "q"])) == [wanted.content]
    assert found(memory.search("plan", tags="q", under=team.id)) == [wanted.content]
    assert memory.search("plan", tags=["unknown"]) == []
    with pytest.raises(EcoError, match="does not exist"):
        memory.search("plan", under="nope")


def test_a_search_sees_each_change_of_another_host(memory, open_memory):
    other = open_memory()
    node = other.add("alpha", tags=["red"])
    assert found(memory.search("red blue")) == ["alpha"]
    other.update(node.id, tags=["blue"])
    assert (found(memory.search("red")), found(memory.search("blue"))) == ([], ["alpha"])


def test_limit_is_checked(memory):
    memory.add("x")
    assert memory.search("x", 0) == []
    with pytest.raises(EcoError, match="limit"):
        memory.search("x", -1)
