"""Ask for a reset while the mail server is down, bring the server up, and try the link."""

from email.message import EmailMessage

from postroom.client.controls import Controls

from ..scaffolding import Stage, command_line, run, wait_for
from ..web_client import post
from .accounts import LINK_LIFETIME
from .mail_server import mail_server, unused_address
from .site import FIRST_PASSWORD, RETRY_AFTER, USER, Site, deploy


def demonstrate(stage: Stage, site: Site) -> None:
    server = stage.enter_context(Controls())

    def attempts() -> int:
        return sum(message.receive_count for message in site.queue.peek())

    def sign_in(password: str) -> int:
        return post(f"{site.url}/sign-in", email=USER, password=password).status

    print("The mail server is down. Asking for a link all the same.")
    with stage.traced("forget password"):
        asked = post(f"{site.url}/forgot", email=USER).status
    wait_for("the first attempt", attempts)
    server.advance(RETRY_AFTER)
    wait_for("the second attempt", lambda: attempts() > 1)
    stage.check("outage", asked == 202, f"the site answered {asked}, and the queue keeps the mail")

    print(f"Starting the mail server, and moving the clock on {RETRY_AFTER} s to the next attempt.")
    mailbox = stage.enter_context(mail_server(stage.options.smtp))
    server.advance(RETRY_AFTER)
    wait_for("the queue to empty", lambda: not any(site.queue.depth()))
    mail = wait_for("the mail", lambda: mailbox).pop()
    stage.check("mail", mail["To"] == USER and not mailbox, f"To {mail['To']}: {mail['Subject']}")

    uses = [post(link_in(mail), password=each).status for each in ("remembered", "stolen")]
    stage.check("single-use", uses == [200, 410], f"the link answered {uses[0]}, then {uses[1]}")
    admitted = [each for each in (FIRST_PASSWORD, "remembered", "stolen") if sign_in(each) == 200]
    stage.check("password", admitted == ["remembered"], f"signing in works with {admitted}")

    post(f"{site.url}/forgot", email=USER)
    mail = wait_for("the second mail", lambda: mailbox).pop()
    wait_for("the queue to empty", lambda: not any(site.queue.depth()))
    server.advance(LINK_LIFETIME)
    late = post(link_in(mail), password="late").status
    stage.check("expiry", late == 410, f"{LINK_LIFETIME // 60} minutes on, a new link gave {late}")


def link_in(mail: EmailMessage) -> str:
    return str(mail.get_content()).split()[-1]


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--smtp", metavar="HOST:PORT", help="the mail server, for --serve")
    options = parser.parse_args()
    if bool(options.serve) != bool(options.smtp):
        parser.error("--serve and --smtp go together")
    options.smtp = options.smtp or unused_address()
    run("password-reset", options, deploy, demonstrate)
