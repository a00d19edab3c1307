import struct
from datetime import date
from email.message import EmailMessage

from tests.formats.compound import compound_file
from tests.formats.samples import column, pdf, upload


def mail(subject="Änderung", text="Die Fähre fährt um 7:40 Uhr."):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "Büro <office@a.example>"
    message["Date"] = "Mon, 04 Jan 2027 09:30:00 +0100"
    message.set_content(text, charset="iso-8859-1", cte="base64")
    return message


def test_a_mail_is_decoded():
    page = upload("a.eml", mail().as_bytes())
    assert (page.title, page.author, page.published_date) == (
        "Änderung",
        "Büro <office@a.example>",
        date(2027, 1, 4),
    )
    assert page.text.endswith("- Date: 2027-01-04 09:30 +0100\n\nDie Fähre fährt um 7:40 Uhr.")


def test_a_space_after_the_encoding_does_no_harm():
    assert upload("a.eml", mail().as_bytes().replace(b"base64", b"base64 ")).text.endswith("7:40 Uhr.")


def test_the_fuller_of_two_forms_is_read_without_its_hidden_text():
    message = mail(text="See https://a.example/a/very/long/address/of/this/mail")
    message.add_alternative("<div style='display:none'>Open me</div><p>We sail at nine.</p>", subtype="html")
    assert upload("a.eml", message.as_bytes()).text.endswith("+0100\n\nWe sail at nine.")


def test_attachments_are_read_or_named():
    message = mail()
    message.add_attachment(pdf(column(["Total: 40."])), "application", "pdf", filename="bill.pdf")
    message.add_attachment(mail("Earlier", "We sail at six."))
    message.add_attachment(bytes(99), "audio", "mpeg", filename="call.mp3")
    page = upload("a.eml", message.as_bytes())
    assert "# Attachment: bill.pdf\n\nTotal: 40." in page.text
    assert "We sail at six." in page.text
    assert [sentence.partition(". ")[0] for sentence in page.unread] == [
        "Attachment call.mp3: It was not read"
    ]


def test_a_document_that_is_shown_within_the_mail_is_an_attachment_but_a_logo_is_not():
    message = mail()
    bill = pdf(column(["Total: 40."]))
    message.add_attachment(bill, "application", "pdf", filename="bill.pdf", disposition="inline", cid="<a>")
    message.add_attachment(b"GIF89a", "image", "gif", filename="logo.gif", disposition="inline", cid="<b>")
    page = upload("a.eml", message.as_bytes())
    assert (page.text.endswith("# Attachment: bill.pdf\n\nTotal: 40."), page.unread) == (True, [])


def test_a_mail_that_outlook_saved():
    def properties(header, **values):
        tags = {int(tag[1:], 16): value for tag, value in values.items()}
        entries = b"".join(struct.pack("<IIQ", tag, 6, len(value)) for tag, value in tags.items())
        streams = {f"__substg1.0_{tag:08X}": value for tag, value in tags.items()}
        return {"__properties_version1.0": bytes(header) + entries, **streams}

    def wide(text):
        return text.encode("utf-16-le")

    headers = wide("From: =?utf-8?q?B=C3=BCro?= <office@a.example>")
    streams = properties(32, x0037001F=wide("Fähre"), x1000001F=wide("At nine."), x007D001F=headers)
    streams["__attach_version1.0_#00000000"] = properties(8, x3707001F=wide("a.csv"), x37010102=b"a,b\n1,2")
    page = upload("a.msg", compound_file(streams))
    assert page.text.split("\n\n") == [
        "# Fähre",
        "- From: Büro <office@a.example>",
        "At nine.",
        "# Attachment: a.csv",
        "| a | b |\n| --- | --- |\n| 1 | 2 |",
    ]
