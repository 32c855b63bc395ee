"""The column names that exporters use for each post field."""

import re
import unicodedata
from functools import lru_cache

# Normalized names, in order of preference.
_NAME_LISTS = {
    "text": """text fulltext body content post message comment statement tweettext tweet selftext posttext postbody
        postcontent commenttext commentbody commentcontent messagetext messagebody messagecontent textoriginal
        rawcontent postraw""",
    "weak_text": """msg contents caption raw sentence review reply texte texto reviewtext reviewbody replytext
        tweetcontent textcontent bodytext statustext commentmessage postmessage textdisplay""",
    "title": """title subject posttitle postsubject submissiontitle commenttitle messagetitle messagesubject headline
        heading spoilertext contentwarning""",
    "id": "idstr id commentid replyid messageid cid postid tweetid statusid msgid reviewid eventid uuid",
    "author": """author authorusername username screenname user authorname userscreenname userusername handle
        authorhandle uniqueid useruniqueid authoruniqueid authormetaname ownerusername commenter commentername
        commentauthor postauthor fromusername fromname creatorname authordisplayname displayname userdisplayname
        sender sendername senderfullname poster postedby from profilename nickname usernickname name""",
    "author_id": """authorid useridstr userid senderid accountid fromid ownerid commenterid authorchannelid
        authormetaid useruid uid authorfullname""",
    "created_at": """dateunixtime unixtimestamp createdat createdutc createtimeiso createtime createat created
        createdtime createdon createddate creationdate creationtime creationtimestamp tweetcreated tweetcreatedat
        postedat publishedat publishedtime publisheddate commentdategmt dategmt dateutc datetime timestampms timestamp
        date postdate commentdate commenttime tweetdate tweettime messagedate dateposted datecreated datesent posted
        published sentat timeparsed takenat time ts""",
    "thread": """thread threadid conversationid conversation topicid linkid channelid channel chatid roomid videoid
        awemeid videoweburl commentpostid""",
    "parent_id": """parentid parentcommentid commentparent parentpostid inreplytoid inreplytostatusidstr
        inreplytostatusid inreplytotweetid referencedtweetsrepliedtoid replytoid replytomessageid repliestoid parent""",
    "url": "permalink commenturl tweeturl posturl url link webvideourl videoweburl",
    "source": "source",
    "reported": "reported isreported",
    "report_reason": "reportreason",
    "attachment_count": "attachmentcount attachmentscount mediacount attachments attachedfiles",
    "label": "label labels class category",
}
FIELD_NAMES = {field_name: tuple(names.split()) for field_name, names in _NAME_LISTS.items()}
TEXT_NAMES = frozenset(FIELD_NAMES["text"] + FIELD_NAMES["weak_text"])
KNOWN_NAMES = frozenset(name for names in FIELD_NAMES.values() for name in names)
# An object with one of these is a post of its own, not a fragment of another post's text.
IDENTITY_NAMES = frozenset(FIELD_NAMES["id"] + FIELD_NAMES["author"] + FIELD_NAMES["created_at"]) - {"name"}

MAX_COLUMN_NAME_LENGTH = 200
_IGNORED_CHARACTERS = re.compile(r"(?<=.)\([^()]*\)|[\W_]")


def normalize_name(name: str) -> str:
    """Remove case, spaces, punctuation and a bracketed suffix: `Created At (UTC)` becomes `createdat`."""
    return _normalize_short_name(name[:MAX_COLUMN_NAME_LENGTH])


@lru_cache(maxsize=4096)
def _normalize_short_name(name: str) -> str:
    return _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKC", name)).casefold()
