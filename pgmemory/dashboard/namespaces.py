"""Choosing a namespace."""

from flask import Blueprint, render_template

from pgmemory.dashboard import asking
from pgmemory.dashboard.asking import Paging
from pgmemory.repositories.namespaces import NamespaceRepository

routes = Blueprint("namespaces", __name__)

NAMES_A_PAGE = 60


@routes.get("/namespaces")
def listing() -> str:
    wanted = (asking.arguments("q")["q"] or "").casefold()
    names = [name for name in NamespaceRepository(asking.store()._scope).all() if wanted in name.casefold()]
    paging = Paging.asked(NAMES_A_PAGE)
    return render_template("namespaces.html", page=paging.of(names[paging.offset :]), filtered=bool(wanted))
