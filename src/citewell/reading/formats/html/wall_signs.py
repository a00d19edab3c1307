"""The wording and markup by which each kind of wall is known."""

import re
from dataclasses import dataclass

from citewell.records import FailureReason


def any_of(alternatives: str) -> re.Pattern[str]:
    """For text in lower case, which is searched several times as fast as with IGNORECASE."""
    return re.compile("|".join(line.strip() for line in alternatives.strip().splitlines()))


@dataclass(frozen=True)
class Wall:
    """`title` matches a whole title, `demand` part of a sentence, and the selector `markup` an element."""

    reason: FailureReason
    detail: str
    title: re.Pattern[str]
    demand: re.Pattern[str]
    markup: str


WALLS = (
    Wall(
        "challenge",
        "The site showed a bot check in place of the page.",
        any_of("""
            just a moment|attention required|access denied|are you an? (?:robot|human)
            pardon our interruption
            (?:security|robot|bot|human|browser) (?:check(?:point)?|verification)|captcha|one more step
            checking your browser.{0,80}|verify(?:ing)? (?:that )?you are (?:a )?human
            verification required|client challenge|making sure you're not a bot|access to this page .*denied
            (?:sorry, )?you have been blocked|request (?:rejected|blocked)|安全验证|人机验证|验证码"""),
        any_of("""
            (?:verify\\w*|confirm|prove|sure|know) (?:that )?you(?:'re| are) (?:not )?(?:an? )?(?:human|robot)
            checking (?:your browser|if the site connection)
            enable (?:javascript|js) and (?:cookies|disable)
            (?:review|check) the security of your connection
            complete the (?:security check|captcha|challenge)
            unusual (?:traffic|activity) from your|you (?:have been|were|are being) (?:blocked|rate limited)
            think you (?:were|are) a bot|press (?:&|and) hold|(?:ray|incident) id:
            requested url was rejected
            your browser will redirect|you don't have permission to access .{0,200} on this server
            security service to protect
            your (?:user agent|ip|request)\\b.{0,120} has been (?:identified|flagged|blocked)
            dass sie (?:ein mensch|kein roboter)|que vous (?:êtes un humain|n'êtes pas un robot)
            que (?:eres|es) (?:un )?humano|que no eres un robot|что вы не робот|请完成.{0,6}验证"""),
        "#challenge-form, #challenge-running, #px-captcha, .cf-turnstile, .g-recaptcha, .h-captcha, "
        "[src*='captcha-delivery'], [src*='_Incapsula_Resource'], form[action*=captcha i]",
    ),
    Wall(
        "error_page",
        "The site showed an error message in place of the page.",
        any_of("""
            (?:(?:oops|http|error|404)\\W*){0,4}(?:(?:page|file|article) )?not found
            (?:(?:http )?error:? )?(?:40[0134]|410|429|50[0234])(?: error)?|error|oops|something went wrong
            (?:[45]\\d\\d\\W*)?(?:forbidden|bad gateway|gateway time-?out|too many requests)
            (?:500\\W*)?(?:internal )?server error
            (?:503\\W*)?(?:service|page|site) (?:temporarily )?unavailable|(?:down for|under) maintenance
            (?:404\\W*)?(?:seite nicht gefunden|page (?:non trouvée|introuvable)|página n(?:o|ão) encontrada)
            страница не найдена|页面(?:不存在|未找到)|ページが見つかりません"""),
        any_of("""
            (?:page|article|resource) (?:that )?you(?:'re| are| were)? (?:looking for|requested|trying to)
            (?:this|that|requested) (?:page|url)\\b.{0,80}(?:not|n't) (?:be )?(?:found|exist)
            this (?:page|content|video) (?:is not|isn't|is no longer) available
            we (?:can't|cannot|couldn't|could not) (?:seem to )?find (?:the|that|this|what)
            ^(?:(?:sorry|oops)\\W+)?(?:something went wrong|page not found)
            ^(?:(?:sorry|oops)\\W+)?an (?:unexpected )?error (?:has )?occurred
            ^the server (?:encountered an internal error|is temporarily unable)|please try again later
            we(?:'re| are) (?:currently )?(?:down for|performing|undergoing) .{0,20}maintenance
            this domain (?:name )?(?:is|may be) for sale|this account has been suspended
            seite (?:wurde|konnte|existiert) (?:leider )?nicht|page .{0,40}(?:n'existe pas|est introuvable)
            página .{0,40}no existe|访问的页面不存在|お探しのページ"""),
        "body.error404",
    ),
    Wall(
        "login_wall",
        "The site asks for a login or a subscription.",
        any_of("""
            (?:please )?(?:log|sign) ?(?:in|on)(?: required| to .{1,40}| or sign up)?
            authentication required
            subscribe to (?:read|continue).{0,20}|(?:subscribers|members) only
            anmelden|anmeldung|connexion|se connecter|iniciar sesión|вход|登录|ログイン"""),
        any_of("""
            ^(?:please )?(?:log ?in|sign (?:in|up))\\b.{0,40} to (?:continue|view|see|read|access|keep)
            ^(?:please )?(?:subscribe|register)\\b.{0,40} to (?:continue|read|keep|unlock)
            you (?:must|need to|have to) (?:be )?(?:log(?:ged)?|sign(?:ed)?) ?in
            forgot(?:ten)? (?:your )?password
            ^to (?:continue|keep) reading|already (?:a subscriber|have an account)|don't have an account
            this (?:article|content|story|post) is .{0,25}(?:for|to) (?:\\w+ )?(?:subscribers|members)
            you(?:'ve| have) reached your .{0,30}limit|passwort vergessen|bitte melden sie sich an
            mot de passe oublié|réservé aux abonnés|olvid\\w+ (?:tu|su) contraseña|请先?登录|忘记密码"""),
        "input[type=password]",
    ),
    Wall(
        "consent_wall",
        "The site asks for consent to cookies before it shows the page.",
        any_of("""
            before you continue.{0,30}|we (?:value|respect|care about) your privacy
            your privacy(?: choices)?
            (?:cookie|privacy) (?:consent|settings|preferences)|bevor sie .{0,30}|avant de continuer"""),
        any_of("""
            (?:we|partners|this (?:web)?site) (?:also )?uses? cookies
            (?:accept|reject) (?:all|(?:our |the )?cookies)
            we and our .{0,20}partners|your consent|you (?:agree|consent) to
            manage (?:your )?(?:privacy|cookie|preferences)
            wir (?:verwenden|nutzen) cookies|alle akzeptieren|ihre (?:zustimmung|einwilligung)
            nous utilisons des cookies|tout accepter|(?:usamos|utilizamos) cookies"""),
        "form[action*=consent i], button[id*=accept i], button[name*=agree i]",
    ),
)
