"""A person's teams, and one team's members."""

from memory_api.account import teams
from memory_api.config.settings import settings
from memory_api.console.visit import Visit
from memory_api.errors import NotFound
from memory_api.web.messages import Response


def show(visit: Visit) -> Response:
    return visit.page("teams", listed=visit.run(teams.list_teams))


def create(visit: Visit) -> Response:
    made = visit.run(teams.create_team, name=visit.form["name"])
    return visit.redirect("members", team=made.team_id)


def answer(visit: Visit) -> Response:
    team = visit.query.get("id")
    if visit.query.get("answer") == "join":
        return visit.redirect("", team=visit.run(teams.join_team, team=team).team_id, done="joined")
    visit.run(teams.decline_team, team=team)
    return visit.redirect("teams", done="declined")


def show_members(visit: Visit) -> Response:
    if visit.team is None:
        return visit.redirect("teams")
    listed = visit.run(teams.list_members, team=_team(visit))
    return visit.page("members", listed=listed, has_provider=bool(settings().oidc_issuer))


def invite(visit: Visit) -> Response:
    form = visit.form
    visit.run(teams.invite, team=_team(visit), invitee=form["invitee"], role=form["role"])
    return visit.redirect("members", done="invited")


def uninvite(visit: Visit) -> Response:
    visit.run(teams.uninvite, team=_team(visit), invitee=visit.query.get("id"))
    return visit.redirect("members", done="uninvited")


def set_role(visit: Visit) -> Response:
    person, role = visit.query.get("id"), visit.form["role"]
    visit.run(teams.set_role, team=_team(visit), person=person, role=role)
    return visit.redirect("members", done="saved")


def remove(visit: Visit) -> Response:
    removed = visit.run(teams.remove_member, team=_team(visit), person=visit.query.get("id"))
    if removed.id == visit.caller.person:
        return visit.redirect("teams", team=None, done="left")
    return visit.redirect("members", done="removed")


def _team(visit: Visit) -> str:
    if visit.team is None:
        raise NotFound("Choose a team first.")
    return visit.team.team_id
