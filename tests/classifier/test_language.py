import pytest
from routelings.classifier.language import is_english, is_english_dataset
from routelings.classifier.language_markers import ENGLISH_WORDS, FOREIGN_WORDS

ENGLISH_TEXTS = [
    "",
    "???",
    "12345",
    "🙏🙏 🔥",
    r"¯\_(ツ)_/¯",
    "refund plz",
    "cant lgoin, pasword rest emial nevr arives",
    "Hotel in La Paz",
    "reset passwort link",
    "price per seat",
    "is Bergen wetter in autumn",
    "now use male voce",
    "Hotel Piazza della Signoria",
    "cheap hotels in düsseldorf",
    "São Paulo to Zürich",
    "Flights from Rio de Janeiro to Los Angeles",
    "Weather in Las Palmas de Gran Canaria",
    "crème brûlée at the café",
    "Invoice for José Núñez de la Peña",
    "Refund for 王小明",
    "Account locked: Дмитрий Иванов",
    "ERR_CONN_RESET 0x80070005 en_US de_DE",
    "`for el in os.listdir(de): ne(el)` fails",
    "α = 0.05, Δt = 3 µs",
    "How do you say 'où est la gare' in English?",
]
FOREIGN_TEXTS = [
    "¿Dónde está mi pedido?",
    "no puedo entrar en mi cuenta",
    "Ich kann mich nicht anmelden",
    "L'application ne démarre plus",
    "Non riesco a scaricare la fattura",
    "Esqueci minha senha",
    "Ik kan niet inloggen",
    "Sind Hunde erlaubt?",
    "Neues Handy, Code fehlt",
    "Il codice è scaduto",
    "Pagamento rifiutato ieri",
    "Zijn honden welkom?",
    "Abonnement stopzetten graag",
    "Aboneliğimi iptal edin",
    "Makbuz gönderir misiniz?",
    "Nie mogę się zalogować",
    "Şifremi sıfırlamak istiyorum",
    "Saya tidak bisa masuk",
    "Tôi không thể đăng nhập",
    "Jag kan inte logga in",
    "Не работает экспорт в Google Sheets",
    "Привет",
    "退款",
    "Excel にエクスポートできません",
    "로그인이 안 됩니다",
    "أريد إلغاء الاشتراك",
    "मेरा खाता बंद है",
    "เข้าสู่ระบบไม่ได้",
]


@pytest.mark.parametrize("text", ENGLISH_TEXTS)
def test_english_text_and_noise_count_as_english(text):
    assert is_english(text)


@pytest.mark.parametrize("text", FOREIGN_TEXTS)
def test_other_languages_are_detected(text):
    assert not is_english(text)


def test_every_prefix_of_an_english_sentence_is_english():
    text = "Do we need an export of the deleted data, or does an old backup also work? Let me know, Ana"
    assert all(is_english(text[:length]) for length in range(len(text)))


def test_dataset_needs_a_share_of_foreign_rows():
    assert is_english_dataset([])
    assert is_english_dataset(["Where is my invoice?"] * 99 + FOREIGN_TEXTS[:1])
    assert not is_english_dataset(["Where is my invoice?"] * 90 + FOREIGN_TEXTS[:10])


def test_no_word_is_evidence_for_both_sides():
    assert not ENGLISH_WORDS & FOREIGN_WORDS
