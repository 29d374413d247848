"""Tables of English that a stemmer does not have."""

# "may", "will" and "us" are left out: they are also a month, a name and a country.
STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being between both but by
    can could did do does doing during each for from had has have having he her here hers herself him himself
    his how i if in into is it its itself just me might more most must my myself no nor not of off on once
    only or other our ours ourselves out over own s same shall she should so some such than that the their
    theirs them themselves then there these they this those through to too under until up very was we were
    what when where which while who whom whose why with would you your yours yourself yourselves
    """.split()  # noqa: SIM905
)

# Forms that are as often another word ("left", "saw", "rose", "bit", "lay") are left out.
_IRREGULAR = """
    become became, begin began begun, bend bent, blow blew blown, break broke broken, bring brought,
    build built, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug,
    draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed,
    feel felt, fight fought, find found, fly flew flown, forget forgot forgotten, forgive forgave forgiven,
    freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, hang hung,
    hear heard, hide hid hidden, hold held, keep kept, know knew known, learn learnt, lend lent, lose lost,
    make made, mean meant, meet met, pay paid, ride rode ridden, run ran, say said, see seen, seek sought,
    sell sold, send sent, shake shook shaken, shoot shot, show shown, sing sang sung, sink sank sunk, sit sat,
    sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen, stick stuck,
    strike struck, swim swam swum, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, understand understood, wake woke woken, wear wore worn, win won, write wrote written,
    child children, foot feet, index indices, knife knives, man men, mouse mice, shelf shelves, tooth teeth,
    wife wives, woman women
"""

BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
