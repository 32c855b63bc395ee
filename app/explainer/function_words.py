"""Words that mean little alone, by language. Entries are in lower case, without apostrophes or accents."""

from enum import Enum, auto


class WordRole(Enum):
    CONTENT = auto()
    FUNCTION = auto()  # Depends on the next content word: "to die".
    NEGATION = auto()  # A function word that is always shown with the next content word: "never coming back".
    COMPLEMENT = auto()  # A function word that is always shown with the content word before it: "kill myself".
    PROCLITIC = auto()  # A pronoun that is always shown with the content word after it: "me tuer".


_WORDS_BY_LANGUAGE = {
    "en": {
        WordRole.FUNCTION: """
            a about after again ain all also am an and any anything are as at bc be because been before being but by can
            could cuz did do does doing even ever every feel feeling feels for from get gets getting go going gonna got
            gotta had has have having he heres hes his how hows i id idk if ill im imma in into is itll its ive just
            keep lets like lmao lol make may might more most much must my need ngl now of oh ok on one only or our r
            really rn she shes should so some something still such tbh than that thats the their then there theres these
            they theyd theyll theyre theyve think this those to too u ur very wanna want wanted wants was we well were
            weve what whats when where wheres which while who whos why will with would ya yeah yes youd youll your youre
            youve
            """,
        WordRole.NEGATION: """
            aint arent cannot cant couldnt didnt doesnt dont hasnt havent isnt never no not shouldnt wasnt without wont
            wouldnt
            """,
        WordRole.COMPLEMENT: """
            anymore away down her here herself him himself it me myself off out them themselves up urself us you
            yourself
            """,
    },
    "es": {
        WordRole.FUNCTION: """
            a ahora al algo cada como con cuando de del desde el ella ellos en era eres es esa ese eso esta estan estar
            estas este esto estos estoy fue ha han hay he la las los mas mi mis muy o para pero por porque puedo q que
            quiero ser si solo son soy su sus tan tengo ti tiene toda todas todo todos tu tus un una uno usted va vamos
            van vas voy y ya yo
            """,
        WordRole.NEGATION: "jamas nadie ni no nunca sin",
        WordRole.COMPLEMENT: "aqui misma mismo nada",
        WordRole.PROCLITIC: "le les lo me nos se te",
    },
    "pt": {
        WordRole.FUNCTION: """
            a agora ao as cada com como da das de do dos e ela ele eles em essa esse esta estou eu foi isso ja mas meu
            meus minha muito na nas nessa nesse neste no nos num numa o os ou para pela pelo por porque posso pra q
            quando que quero sao ser seu so sou sua ta tao tem tenho to toda todo todos tu um uma vai vao vc voce voces
            vou
            """,
        WordRole.NEGATION: "jamais nao nem ninguem nunca sem",
        WordRole.COMPLEMENT: "aqui comigo mais mesma mesmo mim nada tudo",
        WordRole.PROCLITIC: "lhe me se te",
    },
    "de": {
        WordRole.FUNCTION: """
            aber alle alles als am an auch auf aus bald bei bin bist da dann das dass dein deine dem den der des die
            diese diesem diesen dieser doch du ein eine einem einen einer einfach er es fur hab habe haben hast hat
            heute ich ihr im in ist ja jede jeden jeder jetzt kann mal man mehr mein meine meinem meinen meiner mit
            mochte muss nach noch nur oder schon sehr seid sein sie sind so soll uber und von vor war was weil wenn werd
            werde werden wie will wir wird wirst wo zu zum zur
            """,
        WordRole.NEGATION: "kein keine keinen keiner nicht nichts nie niemand ohne",
        WordRole.COMPLEMENT: "hier um weg",
        WordRole.PROCLITIC: "dich dir euch ihm ihn mich mir selbst sich uns",
    },
    "fr": {
        WordRole.FUNCTION: """
            a ai as au aux avec ca ce ces cest cette chaque comme dans de des donc du elle en es est et etre fait il ils
            jai je jen jsuis jvais la lai le les leur ma mais mes mon nous on ont ou par parce peux pour quand que qui
            quil quon sa se si son sont suis sur ta tai tas tes ton tous tout toute tres trop tu un une va vais vas veux
            vont votre vous y
            """,
        WordRole.NEGATION: "jamais nai ne nen nest pas plus rien sans",
        WordRole.COMPLEMENT: "ici moi toi",
        WordRole.PROCLITIC: "lui me men te",
    },
}
WORD_ROLES = {
    language: {word: role for role, words in words_by_role.items() for word in words.split()}
    for language, words_by_role in _WORDS_BY_LANGUAGE.items()
}
