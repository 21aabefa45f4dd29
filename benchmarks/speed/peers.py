"""The peers, in each of their settings, and their loaded databases."""

from dataclasses import dataclass

from benchmarks.speed.bench import Bench, Corpus
from benchmarks.speed.contenders.base import Contender, VectorPeer
from benchmarks.speed.databases import execute

_ITERATIVE = ("hnsw.iterative_scan = relaxed_order", "hnsw.max_scan_tuples = 100000")
# A generic plan cannot tell a small tenant from a large one.
_PLANNER = ("plan_cache_mode = force_custom_plan",)


@dataclass(frozen=True)
class Setting:
    name: str
    hnsw: bool
    filter_indexes: bool
    parameters: tuple[str, ...]


DEFAULT = Setting("default", True, False, ())
ITERATIVE = Setting("iterative", True, False, _ITERATIVE)
TUNED = Setting(
    "tuned", True, True, (*_ITERATIVE, "hnsw.ef_search = 100", "hnsw.scan_mem_multiplier = 8", *_PLANNER)
)
THOROUGH = Setting("thorough", True, True, (*TUNED.parameters, "hnsw.ef_search = 500"))
EXACT = Setting("exact", False, True, _PLANNER)
SETTINGS = (DEFAULT, ITERATIVE, TUNED, THOROUGH, EXACT)


def vector_peers(bench: Bench) -> list[type[VectorPeer]]:
    if not bench.peers:
        return []
    from benchmarks.speed.contenders.langchain_store import LangChain
    from benchmarks.speed.contenders.langgraph_store import LangGraph
    from benchmarks.speed.contenders.mem0_store import Mem0

    return [LangGraph, LangChain, Mem0]


def history_peers(bench: Bench) -> list[type[Contender]]:
    """Those that can give a thread's newest messages. mem0 cannot."""
    if not bench.peers:
        return []
    from benchmarks.speed.contenders.agents_session import AgentsSession
    from benchmarks.speed.contenders.langchain_store import LangChainHistory
    from benchmarks.speed.contenders.langgraph_store import LangGraph

    return [AgentsSession, LangGraph, LangChainHistory]


def loaded(bench: Bench, corpus: Corpus, peer: type[VectorPeer], setting: Setting) -> str:
    """The name of the database that holds the corpus for this peer, with this setting applied."""

    def load(url: str) -> None:
        with peer(url, bench.lookup) as store:
            store.drop_index()
            store.load(corpus.rows)
            store.build_index()

    def adjust(url: str) -> None:
        if not setting.hnsw:
            execute(url, f"DROP INDEX {peer.hnsw_name}")
        if setting.filter_indexes:
            execute(url, *(f"CREATE INDEX ON {target}" for target in peer.filter_indexes))

    base, name = (f"{peer.key}_{corpus.name}_{each.name}" for each in (DEFAULT, setting))
    bench.databases.kept(base, load)
    bench.databases.configure(bench.databases.kept(name, adjust, copy_of=base), setting.parameters)
    return name
