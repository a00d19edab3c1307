"""An answer as a Markdown file, with its doubts and references."""

from citewell.answer.citations import marks_in
from citewell.api.citations import NumberedText
from citewell.ask_page.threads import ThreadTurn
from citewell.markdown import escape
from citewell.readable import answer_footer
from citewell.records import Request, Run


def markdown_of(turn: ThreadTurn) -> str:
    answer = turn.answer
    unfinished = [] if answer.state == "done" else ["This answer is unfinished, and was not checked."]
    run = Run(
        request=Request(query=turn.question.text),
        answer=answer.answer,
        sources=answer.sources,
        chunks=answer.chunks,
        answer_is_quoted=answer.answer_is_quoted,
        claims=answer.claims,
        repairs=answer.repairs,
        warnings=[*unfinished, *answer.warnings],
    )
    numbered, done = NumberedText(run), 0
    for place, mark in marks_in(answer.answer, answer.claims):
        numbered.add(answer.answer[done:place] + mark)
        done = place
    numbered.add(answer.answer[done:])
    footer = answer_footer(run)
    return f"# {escape(turn.question.text)}\n\n{numbered.text}\n\n{footer}\n"
