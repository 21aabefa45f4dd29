"""Choosing a namespace."""

from flask import Blueprint, render_template

from pgmemory.web.dashboard import params
from pgmemory.web.dashboard.params import Paging

routes = Blueprint("namespaces", __name__)

NAMES_A_PAGE = 60


@routes.get("/namespaces")
def listing() -> str:
    wanted = (params.arguments("q")["q"] or "").casefold()
    names = [name for name in params.store().namespaces() if wanted in name.casefold()]
    paging = Paging.asked(NAMES_A_PAGE)
    return render_template("namespaces.html", page=paging.of(names[paging.offset :]), filtered=bool(wanted))
