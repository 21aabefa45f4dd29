"""Recall in three languages, on 30 things that a user said and a question for each. A model wrote and labelled them."""

from benchmarks.recall.conversations import Conversation, Question
from benchmarks.recall.measure import load, print_header, print_row, recall
from pgmemory import Message, Store

# Each language, and the text-search configuration for it.
LANGUAGES = {"English": "english", "Spanish": "spanish", "Chinese": "simple"}

# In each of those languages: what was said | the question.
_PAIRS = """
We moved to Lisbon last spring.|Which city is my home?
Nos mudamos a Lisboa la primavera pasada.|¿En qué ciudad vivo?
我们去年春天搬到了里斯本。|我住在哪个城市？
Peanuts give me a rash and close my throat.|Do I have any food allergies?
Los cacahuetes me dan ronchas y me cierran la garganta.|¿Tengo alguna alergia alimentaria?
花生会让我起疹子、喉咙发紧。|我对什么食物过敏？
I do night shifts as a nurse at the hospital.|What is my profession?
Hago turnos de noche como enfermera en el hospital.|¿Cuál es mi profesión?
我在医院当护士，经常上夜班。|我的职业是什么？
Our beagle turned three yesterday.|What kind of pet do we have?
Nuestro perro cumplió tres años ayer.|¿Qué mascota tenemos?
我们家的小狗昨天满三岁了。|我养了什么宠物？
I bought a used Toyota Corolla.|What car do I drive?
Compré un Toyota Corolla de segunda mano.|¿Qué coche conduzco?
我买了一辆二手丰田卡罗拉。|我开的是什么汽车？
I practise the cello every evening.|Which musical instrument do I play?
Practico el violonchelo todas las noches.|¿Qué instrumento musical toco?
我每天晚上练大提琴。|我会什么乐器？
I stopped eating meat and fish years ago.|Am I a vegetarian?
Dejé de comer carne y pescado hace años.|¿Soy vegetariana?
我好几年前就不吃肉和鱼了。|我是素食者吗？
The rent is 900 euros a month.|How much does my flat cost?
El alquiler es de 900 euros al mes.|¿Cuánto cuesta mi piso?
房租每个月九百欧元。|我的公寓要花多少钱？
My sister is getting married in June.|When is the family wedding?
Mi hermana se casa en junio.|¿Cuándo es la boda familiar?
我妹妹六月要结婚。|家里的婚礼是什么时候？
I always ask for the aisle on planes.|Where do I like to sit on a flight?
Siempre pido pasillo en los aviones.|¿Dónde me gusta sentarme en un vuelo?
坐飞机我总是选靠过道的。|航班上我喜欢什么座位？
I am training for a marathon in October.|What sport do I do?
Estoy entrenando para un maratón en octubre.|¿Qué deporte hago?
我在为十月的马拉松训练。|我做什么运动？
I take insulin before each meal.|What medication am I on?
Me pongo insulina antes de cada comida.|¿Qué medicamento tomo?
我每顿饭前都要打胰岛素。|我在用什么药？
I got my degree in chemistry in Madrid.|What did I study at university?
Me licencié en química en Madrid.|¿Qué estudié en la universidad?
我在马德里拿到了化学学位。|我大学读的什么专业？
My daughter starts school in September.|Do I have children?
Mi hija empieza el colegio en septiembre.|¿Tengo niños?
我女儿九月开始上小学。|我有孩子吗？
The backend is written in Python.|Which programming language do we use?
El servidor está escrito en Python.|¿Qué lenguaje de programación usamos?
后端是用Python写的。|我们用什么编程语言？
I cannot start the day without an espresso.|What do I drink in the morning?
No puedo empezar el día sin un café.|¿Qué bebo por la mañana?
不来一杯浓缩咖啡，我一天都没精神。|我早上喝什么？
We booked two weeks in Japan for August.|Where are we going on holiday?
Reservamos dos semanas en Japón para agosto.|¿Adónde vamos de vacaciones?
我们订了八月去日本玩两周。|我们去哪里度假？
Spiders terrify me.|What am I afraid of?
Las arañas me aterran.|¿A qué le tengo miedo?
蜘蛛让我非常恐惧。|我害怕什么？
I have read every detective novel by Agatha Christie.|What books do I enjoy?
He leído todas las novelas policíacas de Agatha Christie.|¿Qué libros me gustan?
阿加莎的侦探小说我全都读过。|我喜欢看什么书？
I broke my ankle skiing in January.|Have I had any injuries?
Me rompí el tobillo esquiando en enero.|¿He tenido alguna lesión?
我一月滑雪时摔断了脚踝。|我受过伤吗？
I cycle to the office, even in the rain.|How do I commute?
Voy en bicicleta a la oficina, incluso con lluvia.|¿Cómo llego al trabajo?
就算下雨，我也骑自行车去办公室。|我怎么通勤？
The tomatoes on my balcony are nearly ripe.|What plants do I grow?
Los tomates de mi balcón están casi maduros.|¿Qué plantas cultivo?
阳台上的西红柿快熟了。|我种了什么植物？
I put my savings into an index fund.|How is my money invested?
Puse mis ahorros en un fondo indexado.|¿Cómo está invertido mi dinero?
我把存款都买了指数基金。|我的钱是怎么投资的？
I take German lessons on Tuesdays.|Which foreign language am I learning?
Voy a clases de alemán los martes.|¿Qué idioma estoy aprendiendo?
我每周二上德文课。|我在学哪门外语？
My MacBook's battery is dying.|What computer do I own?
La batería de mi MacBook se está muriendo.|¿Qué ordenador tengo?
我的MacBook电池快不行了。|我用什么电脑？
I never get to bed before two at night.|When do I go to sleep?
Nunca me acuesto antes de las dos.|¿A qué hora me duermo?
我从没在凌晨两点前上过床。|我几点睡觉？
I have supported Real Madrid since I was a boy.|Which football team do I follow?
Soy del Real Madrid desde pequeño.|¿De qué equipo de fútbol soy?
我从小就支持皇家马德里。|我是哪支足球队的球迷？
I will be forty on the 3rd of March.|When is my birthday?
El 3 de marzo haré cuarenta años.|¿Cuándo es mi cumpleaños?
三月三号我就四十岁了。|我的生日是哪天？
Without my glasses everything is blurred.|Is my eyesight good?
Sin gafas lo veo todo borroso.|¿Tengo buena vista?
不戴眼镜，什么都是模糊的。|我的视力好吗？
I gave up cigarettes two years ago.|Do I smoke?
Dejé el tabaco hace dos años.|¿Fumo?
我两年前把香烟戒了。|我抽烟吗？
"""


def conversations() -> dict[str, Conversation]:
    lines = [line.split("|") for line in _PAIRS.strip().splitlines()]
    made = {}
    for place, language in enumerate(LANGUAGES):
        pairs = list(enumerate(lines[place :: len(LANGUAGES)]))
        made[language] = Conversation(
            language,
            {str(n): [Message(said, id=str(n))] for n, (said, _) in pairs},
            [Question(asked, language, frozenset({str(n)})) for n, (_, asked) in pairs],
        )
    return made


def run(store: Store, _: object) -> None:
    made = conversations()
    print_header(
        "Said in", "Asked in", "`search` @1", "@3", "In the block of `recall`", "Messages in the block"
    )
    for language, conversation in made.items():
        scoped = store.with_namespace(language, language=LANGUAGES[language])
        load(scoped, conversation.threads)
        for asked_in in dict.fromkeys([language, "English"]):
            questions = made[asked_in].questions
            found = [(q, [{hit.message.id} for hit in scoped.search(q.text)]) for q in questions]
            quoted = [(q, [{hit.message.id} for hit in scoped.recall(q.text).hits]) for q in questions]
            size = sum(len(ids) for _, ids in quoted) / len(quoted)
            print_row(language, asked_in, recall(found, 1), recall(found, 3), recall(quoted, 100), size)
