"""What routes are handed."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from vino_server.messages.fields import BankName
from vino_server.services.wiring import Services
from vino_server.storage.backend import Place


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _place(
    request: Request, name: Annotated[BankName, Path(description="1 to 64 of A-Z a-z 0-9 . _ -")]
) -> Place:
    return Place(request.user, name)


Parts = Annotated[Services, Depends(_services)]
BankPlace = Annotated[Place, Depends(_place)]
Limit = Annotated[int, Query(ge=1, le=1000)]
