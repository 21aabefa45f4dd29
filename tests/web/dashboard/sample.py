"""Made-up data: six weeks of a travel desk that five agents run."""

import json
import random
from datetime import UTC, datetime, timedelta

from pgmemory import Message

START = datetime(2025, 3, 3, 8, tzinfo=UTC)
CITIES = ["Lisbon", "Kyoto", "Oslo", "Rome", "Mexico City", "Cape Town", "Montreal", "Vienna"]
WISHES = [
    "a quiet hotel near the old town",
    "a cheap hotel with breakfast",
    "a flat with a kitchen",
    "a pool",
]


class _Conversation:
    def __init__(self, rng, now):
        self.rng, self.now, self.messages = rng, now, []

    def say(self, sender, to, action, text, *, role="assistant", wait=6, **fields):
        self.now += timedelta(seconds=wait * self.rng.uniform(0.5, 1.5))
        fields |= {
            "role": role,
            "sent_from": sender,
            "send_to": to,
            "cause_by": action,
            "created_at": self.now,
        }
        self.messages.append(Message(text, **fields))

    def ask(self, text):
        self.say(None, None, "UserRequirement", text, role="user", wait=40)

    def use(self, sender, action, tool, arguments, result, wait):
        call = {"id": f"call_{len(self.messages)}", "name": tool, "arguments": arguments}
        self.say(sender, None, action, "", tool_calls=[call])
        if result is not None:
            self.say(sender, None, None, json.dumps(result), role="tool", tool_call_id=call["id"], wait=wait)


def _trip(rng, start, city):
    talk, nights, price = _Conversation(rng, start), rng.randint(2, 7), rng.randrange(80, 240, 5)
    talk.ask(f"I need {nights} nights in {city} next month. I would like {rng.choice(WISHES)}.")
    talk.say("planner", "researcher", "PlanTrip", f"Find somewhere to stay in {city} for {nights} nights.")
    hotels = {"best": "Hotel Aurora", "per_night": price, "matches": rng.randint(3, 19)}
    talk.use("researcher", "Research", "search_hotels", {"city": city, "nights": nights}, hotels, 1.4)
    if rng.random() < 0.55:
        talk.use("researcher", "Research", "search_flights", {"to": city}, {"cheapest": price * 2}, 3.2)
    offer = f"Hotel Aurora in {city} fits best, at {price} euros a night with free cancellation."
    talk.say("researcher", "reviewer" if price > 150 else "planner", "Research", offer)
    if price > 150:
        talk.use("reviewer", "CheckBudget", "read_policy", {"city": city}, {"limit": 200}, 0.2)
        if price > 200:
            talk.say(
                "reviewer", "researcher", "CheckBudget", "That is over budget. Look for a cheaper hotel."
            )
            talk.say(
                "researcher", "planner", "Research", "The guest house next door costs 140 euros a night."
            )
        else:
            talk.say("reviewer", "planner", "CheckBudget", "The price is within the travel budget.")
    talk.say("planner", None, "PlanTrip", f"I found a good place in {city}. Shall I book it?")
    if rng.random() < 0.25:
        talk.ask("Not yet, I have to check the dates first.")
        return talk.messages
    talk.ask("Yes, please book it.")
    talk.say("planner", "booker", "PlanTrip", "The customer agreed. Book the room.")
    booked = {"reference": f"BK-{rng.randint(1000, 9999)}"} if rng.random() < 0.93 else None
    talk.use("booker", "BookRoom", "book_room", {"city": city, "nights": nights}, booked, 2.4)
    if booked:
        talk.say("booker", "planner", "BookRoom", f"Booked, under reference {booked['reference']}.")
    if not booked or rng.random() < 0.25:
        talk.say("booker", "support", "Escalate", "The payment needs a second look. Please follow up.")
        talk.say(
            "support", None, "Escalate", "I am checking your payment, and will refund any double charge."
        )
    return talk.messages


def fill(store, days=42):
    rng = random.Random(7)
    number = 100
    for day in range(days):
        for _ in range(round((3 + day / 7) * (0.4 if day % 7 > 4 else 1) * rng.uniform(0.75, 1.25))):
            number += 1
            city, user = rng.choice(CITIES), f"customer-{rng.randint(1, 48)}"
            start = START + timedelta(days=day, minutes=rng.randint(0, 600))
            thread = store.thread(f"trip-{number}", user_id=user, agent_id="planner")
            thread.set(title=f"A stay in {city}")
            first = thread.add_many(_trip(rng, start, city))[0]
            store.facts.remember(
                f"Is planning a trip to {city}", user_id=user, key="next trip", valid_from=start, source=first
            )
