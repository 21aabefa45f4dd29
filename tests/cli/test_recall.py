def test_with_no_query_the_newest_facts_fill_the_budget(cli, store):
    for number in range(60):
        store.facts.remember(f"Rule {number}", user_id="ana")
    few, every = (cli("recall", "--user", "ana", "--max-tokens", size).stdout for size in (500, 5000))
    assert (every.count("Rule"), "Rule 59" in few, 10 < few.count("Rule") < 60) == (60, True, True)
