"""Rewriting the days that count from now, such as "on Monday" and 前天, in the one form that `dates` reads."""

import re
from datetime import datetime

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_WEEKDAY = f"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_DIGITS = "一二三四五六七八九"

# "Today" and "Monday" are as often ahead as behind. The nearest of these words, in their sentence, tells which.
_TENSE = re.compile(
    r"\b(?:w(?:as|ere) (?:thinking|planning|hoping|wondering|going)"
    r"|(?P<past>did|didn['’]t|was|were|had|said|told|ate|eaten|went|saw|seen|met|made|wrote|written|bought|spoke|spent"
    r"|been|done|so far|earlier|recap|summar(?:y|i[sz]e)"
    r"|(?:i|we|you|he|she|they|who|what)(?:['’]ve| have| has)?(?: just| \w+ly)? [a-z]+[^e\W]ed)"  # not "baked beans"
    r"|will|['’]ll|should|shall|can|could|would|going to|gonna|is|are|am|['’]m|do (?:i|we|you)|does|needs?|wants?)\b"
)
_CHINESE_PAST = re.compile(
    r"[说說聊谈談讲講提问問做吃喝去买買见見看生诉訴论論干幹到][^，。？,?]{0,3}[了过過]|刚|剛|总结|總結|回顾|回顧"
)
# After these, a day is what is spoken of, and not when.
_NOT_WHEN = re.compile(
    r"\b(?:(?<!talk )(?<!talked )(?<!chat )(?<!speak )(?<!talking )about"
    r"|for|by|next|every|each|black|good|cyber|easter)$|[下每][个個]?$"
)
_SENTENCE_END = re.compile(r"[.!?;](?: |$)|[。！？；]")

_WEEK = "(?:周|週|星期|礼拜|禮拜)"
_CHINESE_UNITS = {"天": "day", "月": "month", "年": "year"}
_COUNTED = (
    rf"(?<![0-9.百千])(?P<count>[0-9]{{1,3}}|[{_DIGITS}]?十[{_DIGITS}]?|[{_DIGITS}两兩几幾])"
    rf"(?P<unit>天|[个個]?{_WEEK}|[个個]月|年)"
)
# Chinese has no spaces, so each word is guarded against the end of another: 目前 and 天气 do not make 前天.
_LAST, _FORMER = "(?<![马馬晚早加赶趕网網线線爱愛以])上", "(?<![目之以当當眼提从從先此面])前"
_THIS = "(?:[这這][个個]?|(?<![日基根成版原])本)"
_FROM_CHINESE = [
    (re.compile(pattern), english)
    for pattern, english in (
        ("大前天", "3 days ago"),
        ("大前年", "3 years ago"),
        (f"{_FORMER}[几幾两兩]天", "past 5 days"),
        (f"{_FORMER}天(?![气氣天])", "2 days ago"),
        ("昨[天日晚夜]", "yesterday"),
        ("(?<![如至当當])今[天日早晚]", "today"),
        (f"上上[个個]?{_WEEK}(?!末)", "2 weeks ago"),
        (f"{_LAST}[个個]?{_WEEK}末", "last weekend"),
        (f"{_LAST}[个個]?{_WEEK}", "last week"),
        (f"{_THIS}{_WEEK}末", "this weekend"),
        (f"{_THIS}{_WEEK}", "this week"),
        ("上上[个個]?月", "2 months ago"),
        (f"{_LAST}[个個]?月(?![球亮])", "last month"),
        (f"{_THIS}月", "this month"),
        (f"{_FORMER}年(?![薪收龄齡轻輕终終度])", "2 years ago"),
        ("(?<![过過失出回])去年(?![龄齡轻輕级級])", "last year"),
        ("(?<![如至当當])今年", "this year"),
    )
]
_CHINESE_WEEKDAY = re.compile(rf"({_WEEK})([一二三四五六日天])(?![次起直共些下般定])")
_WEEKDAY_OF_WEEK = re.compile(
    rf"\b{_WEEKDAY}(?: of|,)? (?P<week>last|this) week\b|\b(?P<first>last|this|2) weeks?(?: ago)?(?: on|,)? +"
    + _WEEKDAY.replace("weekday", "then")
    + r"\b"
)
_DAY = re.compile(
    r"\b(?:today|tonight|this (?:morning|afternoon|evening|(?P<unit>week|month|year))"
    rf"|(?:(?P<last>last|this past) |this |the )?(?:{_WEEKDAY}|(?<!a )(?P<weekend>weekend)))\b"
)


def as_counts(text: str, now: datetime) -> str:
    """The lower-case text, with each past day that it names as "3 days ago", and a week as "0 weeks ago"."""
    if not text.isascii():
        text = _from_chinese(text, now)
    text = re.sub(r"\b(?:the )?day before yesterday\b", "2 days ago", text)
    text = re.sub(r"\b(?:yesterday|(?<!the )last night)\b", "1 day ago", text)

    def of_week(found: re.Match[str]) -> str:
        weeks = {"this": 0, "last": 1, "2": 2}[found["week"] or found["first"]]
        days = 7 * weeks + now.weekday() - _WEEKDAYS.index(found["weekday"] or found["then"])
        return f"{days} days ago" if days >= 0 and (weeks or _is_past(found)) else "|"

    def day(found: re.Match[str]) -> str:
        if not (found["last"] or _is_past(found)):
            return found[0]
        if found["weekend"]:
            since = (now.weekday() - 5) % 7  # Saturday
            since += 7 if found["last"] and since < 2 else 0
            return f"{since} days ago, {max(since - 1, 0)} days ago"
        if found["weekday"]:
            since = (now.weekday() - _WEEKDAYS.index(found["weekday"])) % 7
            return (
                f"{since} days ago" if since else "7 days ago" if found["last"] else "0 days ago, 7 days ago"
            )
        return f"0 {found['unit'] or 'day'}s ago"

    return _DAY.sub(day, _WEEKDAY_OF_WEEK.sub(of_week, text))


def _is_past(found: re.Match[str]) -> bool:
    before = _SENTENCE_END.split(found.string[max(found.start() - 200, 0) : found.start()])[-1]
    after = _SENTENCE_END.split(found.string[found.end() : found.end() + 200])[0]
    if _NOT_WHEN.search(before.rstrip()):
        return False
    tenses = [*reversed(list(_TENSE.finditer(before))), *_TENSE.finditer(after)]
    return bool(_CHINESE_PAST.search(before + after) or (tenses and tenses[0]["past"]))


def _from_chinese(text: str, now: datetime) -> str:
    text = re.sub("(去|今)年(?=[0-9]{1,2}月)", lambda found: f"{now.year - (found[1] == '去')}年", text)
    text = re.sub(f"(?:最近|过去|過去|近)的?{_COUNTED}", lambda found: f" past {_counted(found)} ", text)
    text = re.sub(f"{_COUNTED}[之以]?前(?![端台景])", lambda found: f" {_counted(found)} ago ", text)
    # The word for a week stays for now, since in 上周五 it belongs to both 上周 and 周五.
    text = _CHINESE_WEEKDAY.sub(
        lambda found: f"{found[1]} {_WEEKDAYS['一二三四五六日'.find(found[2])]} ", text
    )
    for pattern, english in _FROM_CHINESE:
        text = pattern.sub(f" {english} ", text)
    return " ".join(re.sub(f"{_WEEK}(?= {_WEEKDAY})", "", text).split())


def _counted(found: re.Match[str]) -> str:
    word = found["count"].replace("两", "二").replace("兩", "二").replace("几", "四").replace("幾", "四")
    tens, ten, units = word.rpartition("十")
    count = int(word) if word.isascii() else 10 * bool(ten) * _digit(tens or "一") + _digit(units)
    return f"{count} {_CHINESE_UNITS.get(found['unit'][-1], 'week')}s"


def _digit(character: str) -> int:
    return _DIGITS.index(character) + 1 if character else 0
