import httpx2

from testkit.queue_drain import count_violations, drain_queue, seed_cases
from testkit.users import create_user_token, make_user


def test_concurrent_moderators_drain_the_queue_without_violations(server_url):
    case_ids = seed_cases(60)
    tokens = [create_user_token(make_user("moderator", f"m{number}")) for number in range(8)]
    clients = [
        httpx2.Client(base_url=server_url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
        for token in tokens
    ]
    result = drain_queue(clients)
    assert sorted(result.claimed) == case_ids
    assert set(count_violations(case_ids, result, clients[0]).values()) == {0}
    for client in clients:
        client.close()
