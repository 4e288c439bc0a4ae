"""`planfold run`, `exec` and `resume`."""

from argparse import Namespace

from ..configs import PlanfoldError, UsageError
from .history import History
from .plain import say
from .setup import prepare, read_request


def run(args: Namespace) -> int:
    request = read_request(args.request)

    from ..graphs import save_plan
    from .driver import Driver

    with Driver(args) as driver:
        prepare(driver.index, driver.settings)
        code = driver.start({"messages": [("user", request)]})
    if args.save and code:
        say(f"The plan is not saved to {args.save}, because the run did not finish.")
    elif args.save:
        try:
            parameters = save_plan(driver.run.record, args.save)
        except UsageError as error:
            raise PlanfoldError(str(error)) from None
        say(f"Saved the plan to {args.save}. Its parameters: {', '.join(parameters) or 'none'}.")
    return code


def execute(args: Namespace) -> int:
    from ..graphs import load_plan
    from .driver import Driver

    given = load_plan(args.file, **dict(args.set))
    with Driver(args) as driver:
        return driver.start(given)


def resume(args: Namespace) -> int:
    approves = args.yes or args.approve
    if approves and args.reject:
        raise UsageError("--approve and --yes approve the waiting calls, and --reject refuses them. Give only one.")
    history = History()
    stored = history.find(args.id) if args.id else next((run for run in history.all() if not run.has_ended), None)
    if not stored:
        raise UsageError("No run is paused or stopped. `planfold runs` lists them all.")
    if stored.has_ended:
        raise UsageError(f"Run {stored.id} has ended. `planfold report {stored.id}` shows it.")

    from .driver import Driver

    with Driver(args, stored) as driver:
        return driver.start(None, "approve" if approves else "reject" if args.reject else None, args.answer)
