"""Words that say nothing of a text's subject, spelled as `terms` folds them: with no accents.

Words that are often names or nouns too, such as "will" and "may", are left out.
"""
# ruff: noqa: RUF001


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH = _words("""
    a about after again all also am an and any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing during each for from had hadn has
    hasn have haven having he her here hers herself him himself his how i if in into is isn it
    its itself just ll m me might more most my myself no nor not of on onto or other our ours
    ourselves re s she should shouldn so some such t than that the their theirs them themselves
    then there these they this those through to too until us ve very was wasn we were weren
    what when where which while who whom whose why with would wouldn you your yours yourself
""")
PORTUGUESE = _words("""
    a ao aos aquela aquele as ate com como da das de dela dele deles do dos e ela elas ele eles
    em entre era essa esse esta estao estava este estou eu foi foram ha isso isto ja lhe mais
    mas me meu meus minha minhas muito na nao nas no nos nossa nosso num numa o onde os ou para
    pela pelas pelo pelos por porque pra quais qual quando que quem sao se sem ser seu seus sobre
    sua suas tambem te tem tenho tinha um uma umas uns voce voces
""")
SPANISH = _words("""
    a al algo algun alguna como con cual cuales cuando cuanto cuantos de del desde donde el ella
    ellas ellos en entre era eres es esa ese eso esta estaba estan estas este esto estos estoy fue
    ha han hay la las le les lo los mas me mi mis muy ni no nos nuestra nuestro o para pero por
    porque que quien quienes se ser si sin sobre son soy su sus tambien te tengo tiene tienen tu
    tus un una unas unos usted y ya yo
""")
FRENCH = _words("""
    a ai au aussi aux avait avec avez avons c ce ces cet cette chez combien comment d dans de des
    du elle elles en est et etaient etait etre eux il ils j je l la le les leur leurs lui m ma mais
    me mes moi mon n ne nos notre nous on ont ou par pas pour pourquoi qu quand que quel quelle
    quelles quels qui quoi s sa sans se ses si son sont suis sur t ta te tes toi ton tres tu un une
    vos votre vous y
""")
GERMAN = _words("""
    aber als am an auch auf aus bei beim bin bist da das dass dem den der des dich die diese dieser
    dieses dir du ein eine einem einen einer eines er es fur gibt habe haben hat hatte ich ihm ihn
    ihr ihre ihren im in ist kann kein keine man mein meine meinem meinen mich mir mit nach nicht
    noch nur ob oder sehr sein seine seinen sich sie sind so uber um und uns unser unsere vom von
    vor wann war waren warum was welche welchem welchen welcher welches wem wen wenn wer werden wie
    wir wird wo wurde zu zum zur
""")
ITALIAN = _words("""
    a abbiamo ad agli ai al all alla alle anche c che chi ci come con cosa d da dal dalla degli dei
    del dell della delle dello di dove e ed era fra gli ha hai hanno ho i il in io l la le lei lo
    loro lui ma mi miei mio molto ne negli nei nel nell nella nelle noi non nostro o per perche
    piu qual quale quali quando quanti quanto quella quello questa questo se si siamo sono su sua
    sue sul sulla suo suoi ti tra tu tua tuo un una uno voi
""")
DUTCH = _words("""
    aan al als bij dat de deze die dit door een en er geen haar had heb hebben hebt heeft
    hem het hij hoe hoeveel hun ik in is je jij jouw jullie kan maar me met mij mijn naar niet nog
    of om ons onze ook op over te tot uit van voor waar waarom wanneer waren was wat we welk welke
    werd wie wij wordt ze zich zij zijn
""")
# These are English words, names or abbreviations too, so they are kept in what may be English.
ALSO_ENGLISH = _words("""
    a ad ai al all als as ate bin c chi com come comment dell den die dir do door dos dove ed ella
    era et eu ha hat hay hem ho im j l lo ma man me met mon n no non op os over par per pour sans se
    sin so son soy sue ton tot uber um van war
""")
# No Latin word looks like these, so they need no guess at the language. In order: Russian and
# Ukrainian, Greek, Arabic, Hebrew, Hindi, Armenian and Tamil.
OTHER_SCRIPTS = _words("""
    а без бы был была были было быть в вам вас ваш во вот все вы где да для до его ее ей ему если
    есть еще же за зачем и из или им их к как какая какие каким каких какого какое какой каком
    какую кем ко когда кого кому который кто куда ли меня мне мое моего моей мои мой моя мы на над
    нам нас наш наша наши не него нее ней нет ни них но о об он она они оно от откуда очень по под
    почему при про с свое свои свой свою своя себя сколько со так такое там тебе тебя то тоже
    только тут ты у уже чей чем через что чтобы эта эти это этого этой этом этот эту я
    він вона вони де є з і коли ми та хто це чи що як яка який
    αλλα απο αυτη αυτο αυτοσ για δεν εγω ειναι ενα ενασ εχει η ηταν θα και με μια μου να ο οι οτι
    ποια ποιο ποιοσ ποτε που πωσ σε σου στα στη στην στο στον τα τη την τησ τι το τον του των
    الى التي الذي ان انا انت او اين ذلك على عن في كان كانت كم كيف لا لم لماذا ما ماذا متى مع من هذا
    هذه هل هم هو هي و
    או איך איפה אל אני את אתה גם האם הוא היא היה הם זאת זה יש כי לא למה מה מי מתי על עם של
    आप इस उस एक और कब कहाँ कहां का कि किस की के कैसे को कौन क्या क्यों था थी थे ने नहीं पर भी
    मुझे में मेरा मेरी मैं यह वह से हम हूँ है हैं हो
    այդ այս դու եմ են ես երբ եւ է էր ինչ ինչու իր մենք նա ու ով որ որտեղ
    அது அவர் அவள் அவன் இது இந்த எங்கே எப்போது என் என்ன ஏன் ஒரு நான் நீ மற்றும் யார்
""")
# Characters and pairs of Chinese, Japanese and Korean that most sentences or questions have.
PIECES = _words("""
    的 了 是 在 吗 呢 我 你 他 她 们 有 和 这 那 个 什 么 哪 谁 我的 你的 他的 她的 我们 什么 是什
    何 私 私の 私は です すか ます した まし でし せん ませ いま あり りま てい して どこ はど こで
    나 내 저 제 그 이 나는 내가 저는 제가 그는 니다 니까 습니 입니 합니 무엇 어디 언제 누구
    있다 한다
""")
