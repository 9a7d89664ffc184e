"""Writes the message: what is wrong, where, through which calls, and the fix."""

import linecache
from typing import Any

from numba.core import errors

from cuda_codegen.errors import ResourceError
from cuda_codegen.numba_target.diagnostics import branches, mistakes, words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis
from cuda_codegen.numba_target.diagnostics.sites import Site, causes, compiled_sites, sites_of
from cuda_codegen.numba_target.diagnostics.whole_kernel import RETURNS_A_VALUE, diagnose_kernel
from cuda_codegen.support.boundary import entries, is_deliberate, is_users, wants_traceback
from cuda_codegen.support.messages import MAX_LINES, Place, message_lines, one_line, wants_numbas_words


def explain(error: Exception) -> Exception:
    """The error with a message for the user, or another in its place. One of no compile stays as it is."""
    sites = sites_of(error)
    if isinstance(error, MemoryError | Warning) or (sites and _raised_by_user(error)):
        return error
    if sites:
        sites = [site for site in sites if site.is_users] or sites[:1]
        diagnosis = _diagnose(sites[-1])
        if in_a_branch := next(filter(None, map(branches.fix_in_a_branch, reversed(sites))), ""):
            diagnosis = diagnosis._replace(fix="; ".join(filter(None, (diagnosis.fix, in_a_branch))))
    elif _is_about_whole_kernel(error) and (found := compiled_sites(error)):
        site, diagnosis = diagnose_kernel(found, error)
        sites = [site]
    else:
        return _with_message(error, words.gist(error)) if isinstance(error, errors.NumbaError) else error

    places = [_place(site) for site in reversed(sites)]
    lines = message_lines(diagnosis.what, places, diagnosis.fix)
    quotation = _quotation(sites[-1].error, diagnosis.what) if wants_numbas_words() else []
    explained = _with_message(error, "\n".join([*lines, *quotation][:MAX_LINES]))
    # These are for reporting.py.
    vars(explained).update(_places=places, _only_numba_lacks=diagnosis.only_numba_lacks, _quotation=quotation)
    return explained


def _is_about_whole_kernel(error: Exception) -> bool:
    return isinstance(error, ResourceError | errors.NumbaError) or RETURNS_A_VALUE in str(error)


def _diagnose(site: Site) -> Diagnosis:
    try:
        return mistakes.diagnose(site)
    except Exception:  # a statement of a form that no explanation foresaw still has a place and a gist
        if wants_traceback():
            raise
        return Diagnosis(words.gist(site.error))


def _raised_by_user(error: Exception) -> bool:
    """As by the typing function of an `@overload`, whose own traceback says the most."""
    return not isinstance(error, errors.NumbaError) and any(map(is_users, entries(error)[1:]))


def _with_message(error: Exception, message: str) -> Exception:
    is_known = isinstance(error, errors.NumbaError | errors.UnsupportedBytecodeError) or (
        isinstance(error, TypeError | ValueError | RuntimeError) and is_deliberate(error)
    )
    # These become a TypingError too when Numba's inference reports them.
    subclasses = *errors.TypingError.__subclasses__(), errors.ForceLiteralArg
    if not is_known or type(error) in subclasses:
        error = errors.TypingError(message)
    elif wants_traceback():
        error.add_note(f"\nThe compiler's own message:\n{error}")
    else:
        error.__cause__ = error.__context__ = None
    error.args = (message,)
    vars(error).update(msg=message, _is_shortened=True)
    return error


def _quotation(error: Exception, said: str) -> list[str]:
    lines = words.own_lines(error)[:5]
    if not isinstance(error, errors.NumbaError) or not lines or lines[0] in said:
        return []
    inner = causes(error)[-1]
    if len(lines) < 5 and (reason := words.gist(inner)) not in said and inner is not error:
        lines.append(one_line(reason))
    return [f"In Numba's words: {lines[0]}", *lines[1:]]


def _place(site: Site) -> Place:
    code = site.function.__code__
    loc: Any = site.loc or getattr(site.error, "loc", None)
    filename, line = (loc.filename, loc.line) if loc and loc.line else (code.co_filename, code.co_firstlineno)
    # A statement from elsewhere was inlined, and its function is not known.
    is_own = filename == code.co_filename and any(line == number for _, _, number in code.co_lines())
    linecache.lazycache(filename, site.function.__globals__)
    return Place(filename, line, site.function.__name__ if is_own or not loc else "")
