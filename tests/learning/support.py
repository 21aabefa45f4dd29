from pgmemory.learning import Learned, NewFact


def each_turn(batch):
    """A fact for each of the user's turns, and a summary of every word so far."""
    return Learned(
        facts=[NewFact(f"Said {m.content}", source=m) for m in batch.messages if m.role == "user"],
        summary=" ".join(filter(None, [batch.summary, *(m.content for m in batch.messages)])),
    )


class Recording:
    def __init__(self, learner=each_turn):
        self.batches, self._learner = [], learner

    def __call__(self, batch):
        self.batches.append(batch)
        return self._learner(batch)


def known(store, **filters):
    return sorted(fact.content for fact in store.facts.current(**filters))


def backlog(store):
    return store.sql("SELECT thread_id, attempts, is_parked, error FROM pgmemory.learning_backlog ORDER BY 1")
