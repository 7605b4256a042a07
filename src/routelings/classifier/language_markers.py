"""Words and spellings that distinguish English from other Latin-script languages.

A word that is common in both ("was", "die", "me", "is", "will") is in neither list.
"""

import re

_ENGLISH = """
the and you your yours my with this that these those what what's when where which who why how have has had are were
been can can't cannot could would should don't doesn't didn't isn't won't i'm i've i'd it it's its from about please
not there their they them our out if or but any some need get got does did at by up into than then just very much many
she his him tell show find book flight flights play near new know like make give help thanks keeps says work working
change changed cancel forgot forgotten wrong missing failed broken weather today tomorrow tonight again only
"""

_FOREIGN_BY_LANGUAGE = {
    "Spanish": """el la los las del un una unos es está estoy están hay que qué por para con sin mi mis tu su sus se lo
        le les en de y pero como cuando donde cual cuanto quiero quisiera necesito puedo puede puedes tengo tiene hacer
        hace muy mas esta este esto ese eso hola gracias favor hoy ayer desde hasta dos veces cuenta factura ya yo al
        funciona cerca noche noches vuelo vuelos tiempo nuevo otra todo nada sobre entre busco dame dime reembolso""",
    "Portuguese": """os um uma da das ao na nas em com sem meu minha meus minhas seu sua eu nao voce foi fui tem tenho
        quero preciso posso consigo gostaria qual quanto quando onde muito mais isso esse essa pelo pela obrigado hoje
        conta senha esqueci vai fazer duas vezes perto voo ou""",
    "French": """je tu il elle nous vous ils une des du au aux et est sont suis pas ne mon mes votre vos notre ce cet
        cette ces qui quoi quel quelle quels dans sur avec sans pour mais deux fois veux voudrais peux peut pouvez faire
        fait besoin bonjour merci demain aujourd'hui compte facture moi combien pourquoi depuis chez mot passe vol""",
    "Italian": """gli uno di della delle dei degli nel nella sul sulla alla alle dal che non sono ho hai mio mia miei
        questo questa quale quali quanto vorrei voglio posso puoi riesco devo bisogno anche grazie oggi domani volte
        stato stata cosa serve vicino volo voli fattura rimborso tra si ci e è per il mi ti tuo tua suo nostro nostra
        vostro loro mie dello allo agli dalla dai nei negli sui siamo siete avete hanno abbiamo essere avere fatto fa
        può potete potrei potresti possibile vuole servono funziona funzionano quando quanti quante quanta qual chi
        perche molto troppo ancora sempre niente nulla tutto tutti ogni senza dopo adesso subito ieri stasera stamattina
        domattina settimana mese giorno giorni notte notti prossimo prossima nuovo nuova buongiorno buonasera favore
        aiuto trovami trova cerco cercami dimmi dammi mostrami prenota prenotare cambiare annullare cancellare disdire
        accedere pagare aprire mangiare vedere andare dimenticato sbagliato errore prezzo biglietto albergo treno
        pioggia piove neve freddo caldo migliore migliori""",
    "German": """ich du er sie wir ihr es der das dem den ein eine einen einem einer kein keine mein meine meinen meinem
        meiner mir mich uns und oder aber nicht ist sind wird wurde werden habe haben hast kann kannst muss soll brauche
        bitte danke hallo wie wo wann warum welche welcher welches wer mit von vom zu zum zur im auf aus bei beim nach
        um ab bis noch nur auch schon sehr heute morgen gibt geht viel dass wenn sich alle diese dieses diesen diesem
        uhr zeige zeig finde suche stelle konto passwort vergessen wetter flug mehr immer wieder jetzt falsch eines
        keinen keiner meines dein deine ihre ihren ihnen unser unsere unseren euch dich dir sein seid bist gewesen
        wurden worden hatte habt gibts darf muessen koennen kommt komme macht mache machen gehen lassen sagen sehen
        finden suchen zeigen buchen buche brauchen funktioniert klappt bekomme bekommen erhalten anmelden einloggen
        stornieren wieso weshalb woher wohin wieviel viele welchen welchem etwas nichts alles jede jeden jeder andere
        anderen neue neuen neues gute guten gutes gut besten ohne gegen durch unter zwischen seit vor vorm ins ans fuer
        weil denn doch dann dort hier ob nie mal gern gerne leider gerade gestern abend nacht woche wochenende monat
        jahr tage montag dienstag mittwoch donnerstag freitag samstag sonntag zwei drei vier zweimal doppelt rechnung
        zahlung fehler hilfe frage geld preis kostet zimmer zug regnet regnen regen schnee schneit kalt sonnig wecker
        erinnere erinnerung spiele""",
    "Dutch": """ik jij wij het een mijn uw niet geen zijn wordt heb heeft hebben kun kunt wil moet graag wat hoe waar
        wanneer waarom welke van voor naar op bij aan uit ook nog maar dat dit deze twee keer vandaag weer werkt meer
        jullie hij zij ons onze jouw mij zich iets niets alles iemand elke veel hoeveel hoelang welk waarheen worden
        werd waren geweest kunnen willen wilt moeten zal zou zullen gaat gaan komt kom krijg krijgen maken doen doet
        lukt staat zoek zoeken boek boeken vind vinden geef nodig wijzigen opzeggen annuleren betalen betaald inloggen
        vergeten als omdat toch nu al om te zonder tegen tussen sinds vanaf naartoe er daar heel erg steeds altijd nooit
        gisteren vanavond volgende maand jaar dagen nachten maandag dinsdag woensdag donderdag vrijdag zaterdag zondag
        drie dubbel goed goede nieuwe nieuw beste goedkope goedkoop alstublieft alsjeblieft bedankt wachtwoord factuur
        rekening foutmelding vraag kost kamer vlucht trein regent sneeuw koud""",
    "Danish, Norwegian, Swedish": """jag jeg vi ikke inte ikkje och og att til som har kan vil vill skal ska mitt mina
        mit min det ett af av fra hur hvad hva hvor hvordan vad mig meg blir bliver idag dag finns tack tak takk""",
    "Finnish": """ja ei olen onko ole voi voin voinko haluan haluaisin tarvitsen minun minulle miten kuinka miksi kun
        mutta kiitos toimi huomenna""",
    "Polish, Czech, Slovak, Croatian": """nie ne jest jak czy na za od ze mnie moje moja mojego mam chce prosze jaka
        jaki gdzie kiedy dlaczego dla przez przy tak jsem jsou jak kde kdy pro chci nelze sam kako koji nije mogu w z
        jutro dwa razy""",
    "Turkish": """bir bu ve ile icin ama ben benim bana beni sen ne nedir neden nerede hangi mu var yok iki kez kadar
        daha gibi olarak sonra merhaba istiyorum hava biz siz bize bizim sizin sana bunu bunun mı mü misin misiniz musun
        musunuz mıyım miyim mudur midir nasil nereye nereden neler niye kac hic cok degil veya ya tüm bazı yeni iyi kötü
        ucuz uygun şimdi bugun yarin hafta sonu gece sabah aksam saat zaman önce tekrar hala artık lutfen lazim gerek
        gerekiyor olur olacak oldu olan bul yap et iptal iade fatura hesap sifre hata bilet otel oda yardim durumu""",
    "Indonesian, Malay, Tagalog": """saya aku anda kami tidak bisa dan yang ke dari untuk dengan ini itu ada apa apakah
        bagaimana berapa kapan mau ingin tolong sudah belum akan dua kali besok hari akun lupa kata sandi cari saat
        ako ko ang ng mga hindi po sa ba aking paano""",
    "Romanian, Hungarian": """nu sunt pentru cu vreau unde cum este mea fost az egy nem hogy vagy meg hol mikor""",
    "Swahili": """kwa ya wa ni yangu nataka tafadhali siwezi gani""",
}

ENGLISH_WORDS = frozenset(_ENGLISH.split())
FOREIGN_WORDS = frozenset(" ".join(_FOREIGN_BY_LANGUAGE.values()).split())

# Also English words, parts of names or likely typos.
_AMBIGUOUS = """
favor serve passe entre hasta wetter della nella dalla delle degli sulla ancora nuovo nuova nuevo sabah montag freitag
zimmer regen regent worden passwort compte conta errore favore possibile beste trein nieuw nieuwe kamer goede stato dame
dime pour sans dans hast tack mina kali hari cari anda cosa para como todo nada este esta elle alle alla allo meer heel
sono neve dich dort bist geld kost hala noch viel muss fait pelo mitt vill bisa kata saya unde fost kami sandi jest olen
sana otel wilt werd chez devo hier neue sein moja blir ayer wenn wann wird dann voce
"""
# One of these words is strong evidence in a sentence that has none of ENGLISH_WORDS.
DISTINCTIVE_WORDS = frozenset(
    {word for word in FOREIGN_WORDS if len(word) >= 4}.union(["ich", "ist", "wie", "een", "ik", "è", "mı"]).difference(
        _AMBIGUOUS.split()
    )
)

# Affixes and letter sequences that English words almost never have.
FOREIGN_SPELLING = re.compile(
    r"\w{3}(?:ung|ungen|keit|heit|lich|liche|isch|ische|ieren|iert|zione|zioni|cion|ciones|mente|miento|mento|idad"
    r"|dade|aron|arme|armi|amos|iamo|ando|endo|ado|ados|ato|eux|ez|lijk|ingen|nya|kan|yor|yorum|ssa|lla|owa|ego|nie)$"
    r"|^(?:ge|ver)\w{2,}(?:cht|kt|ten|gen|sen)$|^(?:sch[lmnrw]|zw|zu\w{3}|pf\w{3}|meng\w{3})|\wij\w|cz\w|sz\w|rz\w"
    # Turkish verb and possessive suffixes, and a case suffix after a name
    r"|\w{2}(?:[ıiuü]yor\w*|[ae]bilir\w*|[ae]c[ae]k|[ae]m[ae]d[iu]m|leri|lerim|imi|[iu]n[iu]z)$"
    r"|\w{3}'(?:[dt][ae]n?|y?[ae]|n[iu]n|[dt][ae]ki)$"
    # German, Dutch and Italian inflections
    r"|^(?:ab|an|auf|aus|ein|af|op|uit)ge\w{3,}(?:t|en)$"
    r"|\w{3}(?:ebbe|eranno|arlo|arla|irmi|ermi|issimo|aggio|ezza|heid|tje|tjes|eerd)$"
)
