"""What the operations on teams give."""

from typing import Annotated, Literal

from msgspec import Meta

from memory_api_common.replies.fields import Address, Reply, Time

Role = Literal["viewer", "editor", "admin"]


class Team(Reply):
    team_id: Address
    name: str
    role: Role


class InvitingTeam(Team):
    invited_by: Annotated[str, Meta(description="Their verified email, or else their address.")]


class Teams(Reply):
    teams: list[Team]
    invitations: Annotated[list[InvitingTeam], Meta(description="Those that you may join.")]


class Member(Reply):
    person: Address
    email: Annotated[str | None, Meta(description="If they sign in with a verified one.")]
    role: Role
    active: Annotated[bool, Meta(description="False if the operator has suspended the role.")]


class Invitation(Reply):
    invitee: Annotated[str, Meta(examples=["ana@example.com"])]
    role: Role
    expires_at: Time


class Members(Reply):
    members: list[Member]
    invitations: Annotated[list[Invitation], Meta(description="Only an admin is shown them.")]
