"""The words with which people steer a conversation, as opposed to those that name a subject.

A word that is missing here counts as a subject, so the message is searched: slower, but never unanswered.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


LANGUAGE_CODES = {
    "arabic": "ar", "chinese": "zh", "czech": "cs", "danish": "da", "dutch": "nl", "english": "en",
    "finnish": "fi", "french": "fr", "german": "de", "greek": "el", "hebrew": "he", "hindi": "hi",
    "indonesian": "id", "italian": "it", "japanese": "ja", "korean": "ko", "norwegian": "no", "polish": "pl",
    "portuguese": "pt", "russian": "ru", "spanish": "es", "swedish": "sv", "thai": "th", "turkish": "tr",
    "ukrainian": "uk", "vietnamese": "vi", "hungarian": "hu", "romanian": "ro", "bengali": "bn", "urdu": "ur",
}  # fmt: skip

QUESTION = _words("how what when where which who whom whose why 什么 为什么 怎么 怎么样 如何 哪个 哪些 谁")
AUXILIARY = _words("am are can could did do does has have is should was were will would")
PRONOUN = _words("it he him she they them 它 他 她 dazu davon cela ça eso он она они")
# These point back only where no subject stands before them: "Why do cats lick their paws?"
DETERMINER = _words("its his her their this that these those 这个 那个 这些 这篇 这份 该 dessen его её их")
# Beside these, "it" stands for nothing: "What time is it in Tokyo?"
AMBIENT = _words("time day date dark late hot cold warm raining snowing sunny")
PERIOD = _words("week weekend month year")
CONNECTIVE = _words("and but also und et а 那么 还有")

THANKS = _words(
    "thanks thank thx ty cheers appreciated appreciate danke merci gracias obrigado grazie 谢谢 多谢"
)
GREETING = _words("hi morning evening hello hey hallo bonjour hola 你好 bye goodbye 再见")
APPROVAL = _words(
    "ok see know lol okay alright great good nice cool perfect awesome excellent brilliant wonderful "
    "amazing lovely fine helpful helps helped useful interesting wow oh ah got understood noted sense clear "
    "super 好的 明白"
)
AGAIN = _words("again retry regenerate redo repeat rerun nochmal réessaie 重试 再试")

# Verbs that turn one text into another.
REWORD = _words(
    "put make turn say write rewrite reword rephrase restate format reformat translate convert shorten "
    "simplify condense cut trim boil dumb keep present express tabulate übersetze traduis traduce 翻译"
)
ASK = REWORD | _words(
    "tell give show explain describe list provide include add cite use answer reply respond find search "
    "look check read open want need 请问 帮我 给出 附上 提供 回答"
)
LANGUAGE = _words("deutsch englisch français anglais español inglés 中文 英文").union(LANGUAGE_CODES)
FORM = _words(
    "shorter short shorten briefer brief briefly concise concisely condense simpler simple simply simplify "
    "plain plainer eli5 formal informal casual jargon wordy verbose rewrite reword rephrase restate "
    "reformat translate table tabular tabulate list bullet bullets bulleted numbered sentence sentences "
    "paragraph sum points outline paragraphs words line json csv markdown citations cite sources kürzer "
    "tabelle court corto 短 简短 简单 表格 翻译 引用 来源"
)
SUMMARY = _words(
    "summarise summarize summary recap tldr tl overview gist takeaways zusammenfassung résumez resumen 总结 "
    "概括 摘要 要約 讲了 说了"
)
COMPARISON = _words(
    "compare comparison contrast difference differences differ different changed changes vs versus "
    "vergleiche unterschied comparez différence compara diferencia сравни разница 比较 对比 区别 不同"
)
# These can only mean a file. Those of TEXT may also mean a link, or be a subject.
FILE = _words(
    "document documents doc file files pdf pdfs attachment attachments attached upload uploads uploaded "
    "spreadsheet slides deck dokument datei 文件 文档 附件"
)
TEXT = _words(
    "article articles page pages link links url urls paper papers post report reports text contract "
    "contracts version versions 文章 网页 链接 内容"
)
OTHER = _words("first second other previous earlier both two all 两个")
WEB = _words("web online internet 网上 网络")
# Other words that come up in requests about an answer.
FILLER = _words(
    "please fewer half sure get last thing mean meant without 成 再 一些 ones pls kindly could would like "
    "try let go ahead one two three four five ten bit little lot much many less even really quite far still "
    "way instead maybe well yes yeah sorry actually exactly needed makes time times form terms long detail "
    "details elaborate continue expand else says said key main findings dr zusammen quick official reliable "
    "documentation docs inline using bitte auf en das dies fasse por favor vielen dank muchas beaucoup 请 "
    "用 把 的 吗 呢 是 有 了 并 一下 一点 一次"
)

# All the words that name no subject.
TALK = frozenset().union(
    QUESTION, AUXILIARY, PRONOUN, DETERMINER, CONNECTIVE, THANKS, GREETING, APPROVAL, AGAIN, ASK, LANGUAGE,
    FORM, SUMMARY, COMPARISON, FILE, TEXT, OTHER, FILLER,
)  # fmt: skip
