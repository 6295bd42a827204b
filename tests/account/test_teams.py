"""Running a team through the API."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from memory_api.admin.step import OperatorError
from tests.support.marks import seeds
from tests.support.writer import Writer, ok

TEAM = "/v1/teams/cafe"


def join(admin, other, role):
    ok(admin.post(f"{TEAM}/invitations", {"invitee": other.owner, "role": role}), 201)
    ok(other.post(f"{TEAM}/join"))


@pytest.mark.parametrize("seed", seeds(1, 2))
def test_random_changes_leave_the_roles_that_people_expect(service, seed):
    rng, people = Random(seed), [Writer.new(service) for _ in range(4)]
    ok(people[0].post("/v1/teams", {"name": " Cafe "}), 201)
    roles, invited, done = {people[0].owner: "admin"}, {}, set()
    for _ in range(250):
        involved = [
            each for each in people if roles.get(each.owner) == "admin" or each.owner in invited
        ]
        who, whom = rng.choice(people + involved * 3), rng.choice(people).owner
        me, role = who.owner, rng.choice(["viewer", "editor", "admin"])
        is_admin = roles.get(me) == "admin"
        step = rng.choice(["invite", "invite", "uninvite", "join", "decline", "role", "remove"])
        if step == "uninvite" and invited:
            whom = rng.choice(list(invited))
        elif step in ("role", "remove") and rng.random() < 0.7:
            whom = rng.choice(list(roles))
        is_last = [each for each in roles if roles[each] == "admin"] == [whom]
        if step == "invite":
            reply = who.post(f"{TEAM}/invitations", {"invitee": whom.upper(), "role": role})
            if allowed := is_admin and whom not in roles:
                invited[whom] = role
        elif step == "uninvite":
            reply = who.request("DELETE", f"{TEAM}/invitations?invitee={whom}")
            allowed = is_admin and bool(invited.pop(whom, None))
        elif step in ("join", "decline"):
            reply, offered = who.post(f"{TEAM}/{step}"), invited.pop(me, None)
            if (allowed := bool(offered)) and step == "join":
                roles[me] = offered
        elif step == "role":
            reply = who.request("PATCH", f"{TEAM}/members/{whom}", {"role": role.title()})
            if allowed := is_admin and whom in roles and (role == "admin" or not is_last):
                roles[whom] = role
        else:
            reply = who.request("DELETE", f"{TEAM}/members/{whom}")
            if allowed := (is_admin or whom == me) and whom in roles and not is_last:
                del roles[whom]
        assert (reply.is_success, reply.status_code < 500) == (allowed, True), (step, reply.text)
        done |= {step} if allowed else set()

        listed = ok(who.get("/v1/teams"))
        assert [[team["role"] for team in listed[each]] for each in ("teams", "invitations")] == [
            [held[me]] if me in held else [] for held in (roles, invited)
        ]
        may_write = roles.get(me) in ("editor", "admin")
        assert who.try_remember("x", team_id="CAFE").is_success == may_write
        assert who.get(f"{TEAM}/members").is_success == (me in roles)
    assert len(done) == 6


def test_two_admins_cannot_remove_each_other(service, agent):
    pair = [agent, Writer.new(service)]
    ok(agent.post("/v1/teams", {"name": "cafe"}), 201)
    for _ in range(5):
        join(*pair, "admin")
        with ThreadPoolExecutor(2) as threads:
            paths = [f"{TEAM}/members/{each.owner}" for each in pair[::-1]]
            replies = list(threads.map(lambda a, path: a.request("DELETE", path), pair, paths))
        assert sorted(reply.status_code for reply in replies) == [200, 403]
        pair = pair if replies[0].is_success else pair[::-1]


def test_a_key_gives_no_role_that_it_could_not_use_and_undoes_no_suspension(service, agent):
    ok(agent.post("/v1/teams", {"name": "cafe"}), 201)
    other = Writer.new(service)
    asked = {"invitee": other.owner, "role": "viewer"}
    for weak in (agent.with_only("keys:manage"), agent.with_only("memory:read", "knowledge:read")):
        assert weak.post(f"{TEAM}/invitations", asked).status_code == 403
    join(agent, other, "viewer")
    service.operate("set_member", team="cafe", member=other.owner, role="viewer", active=False)
    member = f"{TEAM}/members/{other.owner}"
    assert ok(agent.request("PATCH", member, {"role": "editor"}))["active"] is False
    assert agent.request("DELETE", member).status_code == 409
    assert [other.post("/v1/teams", {"name": n}).status_code for n in ("CAFE", "0x1")] == [409, 400]


def test_a_name_says_nothing_of_strangers_teams_and_never_picks_the_wrong_one(service, agent):
    hosts = [Writer.new(service) for _ in range(2)]
    teams = [ok(host.post("/v1/teams", {"name": "Cafe"}), 201)["team_id"] for host in hosts]
    for host in hosts:
        ok(host.post(f"{TEAM}/invitations", {"invitee": agent.owner, "role": "editor"}), 201)
    invited = ok(agent.get("/v1/teams"))["invitations"]
    assert {each["team_id"]: each["invited_by"] for each in invited} == {
        team: host.owner for team, host in zip(teams, hosts, strict=True)
    }
    assert agent.post(f"{TEAM}/join").status_code == 409
    for team in teams:
        ok(agent.post(f"/v1/teams/{team}/join"))
    assert "several teams" in ok(agent.try_remember("x", team_id="cafe"), 403)["detail"]
    assert agent.try_remember("x", team_id=teams[1]).is_success

    newcomer = {"team": "cafe", "member": Writer.new(service).owner, "role": "viewer"}
    with pytest.raises(OperatorError, match="Several teams"):
        service.operate("set_member", **newcomer)
    own = service.operate("create_team", name="cafe")["team_id"]
    service.operate("set_member", **newcomer)
    roles = "SELECT team FROM memory_api.team_members WHERE member = %s"
    assert service.value(roles, newcomer["member"]) == own
    with pytest.raises(OperatorError, match="already a team"):
        service.operate("create_team", name="CAFE")


def test_an_email_is_not_invited_where_no_one_can_sign_in_with_one(agent):
    ok(agent.post("/v1/teams", {"name": "cafe"}), 201)
    refused = agent.post(f"{TEAM}/invitations", {"invitee": "bo@example.com", "role": "viewer"})
    assert "by their owner address" in ok(refused, 400)["detail"]
