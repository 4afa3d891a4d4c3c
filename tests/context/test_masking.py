import gzip
import html
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.context.masking import find_secrets, mask_secrets, redact
from compactdiff.context.masking.scanner import as_shown

from support import shared

# Keys are put together here, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4" * 5
KEYS = [
    *(
        prefix + BODY
        for prefix in (
            *("sk-", "sk-proj-", "sk-ant-api03-", "AIza", "ya29.", "ghp_", "ghs_", "github_pat_", "glpat-"),
            *("xoxb-", "sk_live_", "rk_test_", "whsec_", "hf_", "npm_", "gsk_", "xai-", "LTAI", "AKID"),
        )
    ),
    "AKIA" + "Q7" * 8,
    "sk-" + "x" * 8 + "abcdefghijklmnop",
    "SG." + BODY + "." + BODY,
    ".".join(["eyJ" + BODY, "eyJ" + BODY, BODY]),
]
# Each secret is marked «so».
LABELLED = [
    "my password is «hunter2»",
    "My password is «swordfish».",
    "the password for the staging db is «Tr0ub4dor&3», keep it safe",
    "log in as admin with password «hunter2» and look",
    "I changed the password to «c0rrect-horse»",
    "Password: «letmein»",
    "**Password:** `«hunter two»`",
    "DB_PASSWORD=«postgres» npm start",
    "PGPASSWORD='«s3 cret»' psql",
    "DB_PASS=«abcdef»",
    "password = «hunter2»",
    "password: «MyPassword123»",
    'password: str = "«hunter2»"',
    '{"password": "«p\\"w d»", "user": "ann"}',
    '{\\"api_key\\": \\"«abcdefgh»\\"}',
    "client_secret: «9f8e7d6c5b4a»",
    "aws_secret_access_key = «wJal/K7MDENG+bPxRfi1»",
    "the API key is «9f8e7d6c5b4a».",
    "GITHUB_TOKEN=«abcdefghij»",
    "MAPS_KEY=«9f8e7d6c5b4a9f8e7d6c»",
    "X-Api-Key: «123e4567-e89b-12d3-a456-426614174000»",
    "//registry.example/:_authToken=«9f8e7d6c5b4a»",
    "Authorization: Bearer «abcdefgh»",
    '-H "Authorization: Basic «YW5uOnB3ZA==»"',
    "Cookie: «sid=9f8e7d6c5b4a; theme=dark»",
    "postgres://ann:«p@ss-w0rd»@db.internal:5432/app",
    "redis://:«hunter2»@localhost",
    "https://example.com/a?page=2&access_token=«9f8e7d6c5b4a»&x=1",
    "https://example.com/a?key=«9f8e7d6c5b4a9f8e7d6c»",
    "tool --password «swordfish» --verbose",
    "tool --password=«swordfish» --token «9f8e7d6c5b4a»",
    "mysql -u root -p«swordfish» app",
    "curl -u ann:«swordfish» https://example.com",
    "CREATE USER ann IDENTIFIED BY '«swordfish»';",
    "数据库密码是«Abc@12345»，别告诉别人",
    "密码：«123456»",
    "密码«hunter2»请记住",
    "口令为“«芝麻开门»”",
    "我的密钥是«9f8e7d6c5b4a»。",
    "访问令牌： «9f8e7d6c5b4a»",
    "API key是«9f8e7d6c5b4a»",
    "把密码改成«swordfish»。",
    "İİİ password=«hunter2»",
    "password: «p@ss(word)1»",
    "Server=db;Pwd=«abc123»;User=ann",
    "the password is «$uper5ecret»",
    "<password>«hunter2»</password>",
    "密码是«swordfish»请勿外传",
    "資料庫密碼：«Abc12345»",
    "密码（测试环境）：«Abc12345»",
    "邮箱授权码 «qwe4rty7uio»",
    "Password (admin): «hunter2»",
    "Password for ann: «hunter2»",
    "password - «hunter2»",
    "`DB_PASSWORD` is `«hunter2»`",
    "the key api_key=«9f8e7d6c5b4a»",
    "NEXTAUTH_SECRET=«9f8e7d6c5b4a» PAGERDUTY_TOKEN=«9f8e7d6c5b4a» MINIMAX_API_KEY=«9f8e7d6c5b4a»",
    # A name and a value, as two fields.
    "env:\n  - name: SMTP_PASSWORD\n    value: «swordfish»\n  - name: PORT",
    '    7→  - name: API_TOKEN\n    8→    value: "«9f8e7d6c5b4a»"',
    "+  - name: SMTP_PASSWORD\r\n+    value: «hunter2»",
    '[{"name": "SMTP_PASSWORD", "value": "«swordfish»"}]',
    '{\n  "key": "api_key",\n  "type": "text",\n  "value": "«9f8e7d6c5b4a»"\n}',
    '{"adminPassword": {"value": "«swordfish»"}}',
    "ParameterKey=DBPassword,ParameterValue=«hunter2»",
    '<add key="ApiKey" value="«9f8e7d6c5b4a»" />',
    "<name>db.password</name>\n<value>«swordfish»</value>",
    "<key>ClientSecret</key><string>«9f8e7d6c5b4a»</string>",
    'variable "db_password" {\n  type = string\n  default = "«swordfish»"\n}',
    "aws ssm put-parameter --name /app/password --type SecureString --value «hunter2»",
    # Code.
    "define( 'SMTP_PASSWORD', '«swordfish»' );",
    'System.setProperty("ssl.keyStorePassword", "«hunter2»");',
    'os.getenv("API_KEY", "«9f8e7d6c5b4a»")',
    "headers.set('X-Api-Key', '«9f8e7d6c5b4a»')",
    'source.setPassword("«hunter2»");',
    'get(url, auth=("ann", "«hunter2»"))',
    'process.env.JWT_SECRET || "«swordfish»"',
    "${DB_PASSWORD:-«hunter2»}",
    '#define WIFI_PASSWORD "«swordfish»"',
    'const API_KEY: &str = "«9f8e7d6c5b4a»";',
    'var password string = "«swordfish»"',
    'char password[] = "«swordfish»";',
    'secret = []byte("«swordfish»")',
    'SECRET_KEY = b"«9f8e7d6c5b4a»"',
    'password <- "«swordfish»"',
    'mapsKey = "«9f8e7d6c5b4a9f8e7d6c5b4a»"',
    'apiKey =\n    "«9f8e7d6c5b4a»";',
    # Settings.
    "ENV DB_PASSWORD «swordfish»",
    "DB_PASSWORD ?= «hunter2»",
    "DB_PASSWORD_PROD=«hunter2» API_KEY_2=«9f8e7d6c5b4a»",
    "password: >-\n  «hunter2»\nuser: ann",
    "password:\t«hunter2»",
    "requirepass «hunter2»",
    'psk="«hunter2»"',
    "dbPass: «hunter2»",
    "machine example.com login ann password «hunter2»",
    "<db.password>«swordfish»</db.password>",
    '<entry key="password">«hunter2»</entry>',
    '{"auth": "«YW5uOmh1bnRlcjI=»"}',
    "Authorization: «9f8e7d6c5b4a9f8e7d6c5b4a»",
    "ALTER ROLE ann WITH PASSWORD '«swordfish»';",
    "ALTER USER ann IDENTIFIED WITH caching_sha2_password BY '«swordfish»';",
    "mysql://ann:«a/b#c?d»@db:3306/app",
    "ann:«hunter2»@tcp(db:3306)/app",
    "jdbc:oracle:thin:ann/«swordfish»@db:1521",
    # Tables.
    "| API key | `«9f8e7d6c5b4a»` |",
    "|**密码**|«Abc12345»|",
    "<tr><td>Password</td><td>«hunter2»</td></tr>",
    "| user | password | port |\n|---|---|---|\n| ann | «hunter2» | 5432 |\n| bo | `«letmein9»` | 5433 |",
    " id | api_key\n----+---------\n  1 | «9f8e7d6c5b4a»\n(1 row)",
    "user,password,city\nann,«hunter2»,Lyon69\n",
    # Commands.
    "helm registry login example.com -u ann \\\n  -p «swordfish»",
    "az login --service-principal -u app -p '«sword fish»'",
    "mongosh -u ann -p «swordfish» app",
    "redis-cli -h db -a «swordfish» ping",
    "sqlcmd -U sa -P «swordfish»",
    "ldapsearch -D cn=admin -w «swordfish»",
    "smbclient //files/share -U ann%«swordfish»",
    "htpasswd -bc .htpasswd ann «swordfish»",
    "openssl rsa -in a.pem -passin pass:«swordfish»",
    "keytool -list -storepass «swordfish»",
    'echo "«swordfish»" | docker login -u ann --password-stdin',
    "echo ann:«swordfish» | sudo chpasswd",
    "gh secret set DEPLOY_URL --repo a/b -b «swordfish»",
    'ConvertTo-SecureString "«swordfish»" -AsPlainText',
    "npm config set _authToken «9f8e7d6c5b4a»",
]
HARMLESS = [
    "max_tokens=4096",
    "MAX_TOKEN=128000",
    "token = get_token()",
    "token = response.access_token",
    "password: str",
    "password: Optional[str] = None",
    "connect(user=user, password=password)",
    "password: newPassword,",
    "PASSWORD=$DB_PASSWORD",
    'api_key: "${API_KEY}"',
    "API_KEY=<your key>",
    "API_KEY=your-key-here",
    'password = os.environ["DB_PASSWORD"]',
    "Authorization: Bearer $TOKEN",
    "use bearer authentication",
    "postgres://user:${PASSWORD}@host/db",
    "http://localhost:8080/@ann",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "id 123e4567-e89b-12d3-a456-426614174000",
    "the password is wrong",
    "The password is stored in the vault.",
    "the token is expired",
    'input("Password: ") + input("Again: ")',
    "docker login --password-stdin",
    "use the --password flag to set it",
    "--- PASS: TestLogin2 (0.01s)",
    "PWD=/srv/app",
    "next_page_token: 9f8e7d6c5b4a",
    "task-management-and-risk-assessment-2024",
    "sk-learn-compatible-estimator",
    "密码是错误的",
    "密码是8位数字",
    "密码是bcrypt加密的",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db1\n      key: password",
    "- name: SECRET_NAME\n  value: shop-db-2024-v2",
    "- name: DB_USER\n  value: shop2024",
    "{name: 'password', value: newPassword}",
    'fields = ["password", "address1"]',
    'get_secret("prod-db-2024-v2")',
    "rename `apiKey` to `accessKey`",
    "PASSWORD_MIN_LENGTH=123456 SECRET_ARN=arn2024abcdef1 API_KEY_ID=9f8e7d6c5b4a",
    "password:\n  minLength8: true",
    "cacheKey = '9f8e7d6c5b4a9f8e7d6c5b4a'",
    "auth: oauth2-proxy",
    "| password | varchar(255) |\n| token | required |",
    "| name | password |\n|---|---|\n| ann | yes |\n\nsee v2beta1 | v3beta1 | now",
    "docker run --name mongo -p 27017:27017 mongo",
    "docker login -u ann && mkdir -p build/out",
    "docker login -u ann -p $PASSWORD",
    "http://localhost:3000/users/ann@home and http://host:$PORT/@ann",
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("frame", ["use {} now", "用{}调用", '"line\\n{}"'])
def test_a_vendors_key_needs_no_label(key, frame):
    assert mask_secrets(frame.format(key)) == frame.format("[secret]")


@pytest.mark.parametrize("marked", LABELLED)
@pytest.mark.parametrize("padding", ["", "Nothing to see.\n" * 30])
def test_only_the_value_after_a_label_is_masked(marked, padding):
    text = padding + marked.replace("«", "").replace("»", "")
    secrets = [piece.partition("»")[0] for piece in marked.split("«")[1:]]
    assert [text[start:end] for start, end in find_secrets(text)] == secrets
    masked = mask_secrets(text)
    assert masked.count("[secret]") == len(secrets)
    assert mask_secrets(masked) == masked


def every_character(text):
    return re.sub(r"[^\w\s]", lambda mark: f"\\u{ord(mark[0]):04x}", text)


SPELLINGS = {
    "JSON": lambda text: json.dumps({"output": text}),
    "JSON within JSON": lambda text: json.dumps(json.dumps({"output": text})),
    "escaped slashes": lambda text: json.dumps(text).replace("/", "\\/"),
    "escaped marks": every_character,
    "colour": lambda text: re.sub(r"\w+", "\x1b[1;32m\\g<0>\x1b[0m", text),
    "colour in JSON": lambda text: json.dumps(re.sub(r"\w+", "\x1b[36m\\g<0>\x1b[m\x1b[K", text)),
    "HTML": html.escape,
    "URL": lambda text: re.sub("[ -~]", lambda mark: quote(mark[0], safe=""), text),
    "zero-width spaces": "\u200b".join,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_escape_or_colour_hides_a_secret(spelling):
    spell, shown = SPELLINGS[spelling], []
    for marked in [*LABELLED, *(f"用«{key}»" for key in KEYS)]:
        if spelling in ("HTML", "URL") and "\\" in marked:  # Nobody escapes those twice over.
            continue
        masked = mask_secrets(spell(re.sub("[«»]", "", marked)))
        words = re.findall(r"\w{5,}", " ".join(re.findall("«(.*?)»", marked)))
        if "[secret]" not in masked or any(word in as_shown(masked) for word in words):
            shown.append(marked)
    assert not shown


def test_only_the_secret_goes_from_between_colour_codes():
    line = "\x1b[31mfailed\x1b[0m \x1b[36mtoken\x1b[0m=\x1b[35m{}\x1b[0m\x1b[1Cnow"
    assert mask_secrets(line.format("9f8e\x1b[1m7d6c5b4a")) == line.format("[secret]")


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_talk_about_secrets_are_left_alone(text):
    assert mask_secrets(text) == text
    assert mask_secrets(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", "\n    12→"])
@pytest.mark.parametrize("end", ["-----END RSA PRIVATE KEY-----", ""])
def test_a_private_key_block_is_masked_even_if_cut_off(newline, end):
    lines = ["-----BEGIN RSA " + "PRIVATE KEY-----", BODY, BODY + "+/", "Zm9v==" if end else BODY, end]
    masked = mask_secrets(newline.join(lines))
    assert "a1B2" not in masked
    assert "Zm9v" not in masked
    assert masked.endswith(end)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("write to ann.lee+x@mail.example.co.uk.", "write to [email]."),
        ("邮箱是ann@example.cn，电话13812345678。", "邮箱是[email]，电话[phone]。"),
        ("a\\nann@example.com", "a\\n[email]"),
        ("?to=ann%40example.com \\/home\\/ann \x1b[1m13812345678", "?to=[email] ~ \x1b[1m[phone]"),
        ("write to ann.lee@exa…", "write to [email]…"),
        ("+86 138 1234 5678 or 010-12345678", "[phone] or [phone]"),
        ("call (415) 555-0132, 415-555-0132 or +44 20 7946 0958", "call [phone], [phone] or [phone]"),
        ("my phone number is 4155550132", "my phone number is [phone]"),
        ("/home/ann/app and /Users/ann.lee/app", "~/app and ~/app"),
        ("file:///home/ann/a", "file://~/a"),
        ("在/home/ann/app里", "在~/app里"),
        ("C:\\Users\\Ann Lee\\app and C:\\\\Users\\\\ann\\\\app", "~\\app and ~\\\\app"),
        ("projects/-Users-ann-app/1 --home-ann-app-- C--Users-ann-app", "projects/~-app/1 ~-app-- ~-app"),
    ],
)
def test_redact_hides_personal_details_too(text, expected):
    assert mask_secrets(text) == text
    assert redact(text) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "git@github.com:org/repo.git react@18.2.0 icon@2x.png @pytest.mark.live",
        "at 1712345678901 on 2024-05-27 12:00:00, 0.13812345678, 192.168.100.1000",
        "src/home/index.ts https://example.com/home/news --home-dir my-home-page",
    ],
)
def test_redact_leaves_lookalikes(text):
    assert redact(text) == text


def test_a_masked_json_number_becomes_a_string():
    masked = redact(json.dumps({"password": 123456, "contacts": [13812345678], "note": "密码 654321"}))
    assert json.loads(masked)["password"] == "[secret]"
    assert json.loads(masked)["contacts"] == ["[phone]"]


PIECES = [
    *(
        "password",
        "api_key",
        "TOKEN",
        "密码是",
        "=",
        ": ",
        " ",
        '"',
        "'",
        "\\",
        "\n",
        ",",
        "hunter2",
        "123456",
    ),
    *("mysql -p", "curl -u a:", "--password ", "login -p ", "value", "(", ")", "|", "\t", ">", "</"),
    *("\x1b[0m", "%22", "%5C", "&quot;", "\\u0022", "/"),
    *("://a:", "@", "b.co", "/home/", "C:\\Users\\", "13812345678", "Bearer ", "Cookie: ", "é", KEYS[0]),
]
FRAGMENTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.dictionaries(FRAGMENTS, FRAGMENTS | st.integers(), max_size=3), st.booleans())
def test_json_stays_valid(value, escaped):
    text = json.dumps(value, ensure_ascii=escaped)
    assert isinstance(json.loads(redact(text)), dict)
    assert isinstance(json.loads(redact(json.dumps(text))), str)


@given(FRAGMENTS)
def test_masking_twice_changes_nothing(text):
    assert mask_secrets(mask_secrets(text)) == mask_secrets(text)


def test_false_alarms_are_rare_in_real_conversations():
    with gzip.open(shared("data/hindsight/coding.jsonl.gz")) as lines:
        texts = [message["content"] or "" for line in lines for message in json.loads(line)["messages"]]
    assert sum(bool(find_secrets(text)) for text in texts) < len(texts) / 1000


@pytest.mark.parametrize("depth", [1, 2])
def test_a_secret_within_a_run_of_escaped_chinese_goes_alone(depth):
    def escaped(text):
        for _ in range(depth):
            text = json.dumps(text)
        return text

    assert mask_secrets(escaped("数据库的密码是“天王盖地虎2”别外传")) == escaped(
        "数据库的密码是“[secret]”别外传"
    )
