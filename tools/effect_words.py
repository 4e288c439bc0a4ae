"""The English words that tell a look-up from a change."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOOKS = _words("""
    analyse analyze calculate calc check compare compute count describe detect determine discover display divide
    enumerate estimate examine explain fetch filter find forecast get grep identify inspect list locate look lookup ls
    multiply peek predict preview query read recommend retrieve search see show subtract suggest summarise summarize
    translate view
""")
"""Verbs that only look, or only compute."""

CHANGES = _words("""
    abort accept ack acknowledge acquire activate add adjust allocate alter amend append apply approve assign attach
    authenticate authorize buy cancel cd change chmod choose clear click clone close configure confirm connect consume
    convert copy cp create deactivate decline decrease decrement deduct del delete deliver deploy dequeue destroy detach
    disable discard disconnect dismiss dispatch drain drop edit empty enable enqueue enroll erase eval exec execute
    expire fill flush follow forget generate give grant hide increase increment init initialize initiate insert install
    invalidate invoke join kill launch leave login logout make manage migrate mkdir modify move mutate mute mv navigate
    notify overwrite pause pay perform persist pop press prune publish purge put reboot receive redeem refresh register
    reject reload remember remind remove rename renew reopen replace rerun reschedule reserve reset resize resolve
    restart restore resume revert revoke rm rmdir rollback rotate save select sell send set shutdown start stop submit
    subscribe suspend swap sync take terminate toggle touch truncate turn unassign unban unblock undo unfollow uninstall
    unlink unlock unpin unset unsubscribe update upgrade upload upsert wait wipe withdraw write
""")
"""Verbs that change something, run whatever they are given, or must keep their place, as waiting must."""

ACTS = _words("""
    alert answer archive ask backup ban bid bill block book bookmark build call capture charge checkin checkout claim
    comment commit complete deposit dial download draft email end enter exit export file finish fix flag fork forward
    fund hold import invite invoice issue label like link load lock log mail mark merge message mount open order patch
    pin ping place play post print process provision pull purchase push queue rate record refund release reply report
    request return review run scale schedule seek share ship sign skip sleep stage star store switch tag text trade
    transfer trigger tweet type vote watch
""")
"""Verbs of change that are as often nouns: `commit` changes something, and `get_commit` does not."""

FACTS = _words("""
    availability balance count data detail details history info information list metadata number price progress
    statistics stats status summary total
""")
"""Nouns for what a look-up gives."""

QUESTIONS = _words("how what when where whether which who whose why")
PREDICATES = _words("are can does exists has is")
DETERMINERS = _words("a all an any each every its my one the their this your")
QUALIFIERS = _words("available average basic current detailed latest recent today top")
PREPOSITIONS = _words("about as at between by for from in into of on to with")
