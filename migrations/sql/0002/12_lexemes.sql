-- PostgreSQL's parser keeps a path, an address or a Chinese sentence as one token, drops what looks
-- like an XML tag, and depends on the database's locale. So it is given only lower-case words and spaces.
-- This runs for every row written: each step that plain prose does not need stands behind a cheap test.
CREATE OR REPLACE FUNCTION pgmemory.lexemes(content text, language text) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $function$
DECLARE
    -- Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not end words.
    unspaced CONSTANT text := '\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff'
        '\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff';
    -- Punctuation, symbols and emoji, which the parser takes for letters where the locale is C.
    symbols CONSTANT text := '[\u0080-\u00bf\u00d7\u00f7\u02bc\u0589\u05be\u060c\u061b\u061f\u06d4\u0964\u0965'
        '\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb\ue000-\uf8ff\ufe00-\ufe6f\ufeff-\uffff'
        '\U0001f000-\U0001faff\U000e0000-\U0010ffff]+';
    -- Accents, the optional vowel marks of Hebrew and Arabic, hamza and madda, and the stroke that stretches a word.
    accents CONSTANT text := '[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]+';
    punctuation CONSTANT text := '[\u0001-\u001f!-/:-@[-`{-\u007f]+';
    -- The stop words of Chinese, and Japanese's particles. A pair that has another character in it is kept.
    function_words CONSTANT text := '^([我你他她它们們的了是在有和吗嗎呢吧啊什么麼哪个個这這那就都也不怎很]+|[\u3041-\u3096])$';
    signed CONSTANT text := '\m([A-Za-z](?:#|\+\+))(?![A-Za-z])';
    config CONSTANT regconfig := 'pg_catalog.' || quote_ident(language);
    -- So much always fits a tsvector, which ends at 1 MB, though a character of an unspaced script is stored three times.
    block CONSTANT integer := 60000;
    words text COLLATE "C" := content;
    opening tsvector;
    letters text[];
    verbatim text[] := '{}';  -- Lexemes that bypass the parser.
BEGIN
    -- Later blocks overlap, and add their words without counts. If not all fit, numbers, hashes and pairs of
    -- characters give way first.
    IF length(words) > block THEN
        opening := pgmemory.lexemes(left(words, block), language);
        RETURN opening || array_to_tsvector(ARRAY(
            SELECT word FROM (
                SELECT word, sum(octet_length(word)) OVER (
                    ORDER BY word ~ ('[0-9]|[' || unspaced || ']{2}'), length(word), word) AS size
                FROM (SELECT DISTINCT word COLLATE "C"
                      FROM generate_series(block - 299, length(words), block - 300) AS start,
                           unnest(tsvector_to_array(pgmemory.lexemes(substr(words, start, block), language))) AS word) AS later
            ) AS sized WHERE size <= 1000000 - pg_column_size(opening)));
    END IF;

    IF octet_length(words) > length(words) THEN
        -- Persian parts a word with a zero-width non-joiner, a space or nothing, as the writer likes.
        IF strpos(words, U&'\200c') > 0 THEN
            words := concat_ws(' ', words, (
                SELECT string_agg(replace(word, U&'\200c', ''), ' ')
                FROM string_to_table(words, ' ') AS word WHERE strpos(word, U&'\200c') > 0));
        END IF;
        words := regexp_replace(replace(words, U&'\00ad', ''), '[\u2000-\u206f\u2122\U0001f000-\U0001faff]+', ' ', 'g');
    END IF;

    IF octet_length(words) > length(words) THEN
        -- Normalising is quadratic in the length of a run of combining marks.
        IF length(words) > 1000 THEN
            words := regexp_replace(words, '[^\u0001-\u007f\u3041-\u3096\u30a1-\u9fff]{255}', '\& ', 'g');
        END IF;
        -- NFKD parts letters from their accents and undoes ligatures and full-width forms.
        words := regexp_replace(left(normalize(words, NFKD), 300000), symbols, ' ', 'g');
        IF words ~ '[\u00c6-\u0556]' THEN
            words := translate(
                words,
                'ØøŁłĐđÐðĦħıƏÆŒÞςΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЂЄЅІЈЉЊЋЏҐ',
                'oollddddhhiəæœþσαβγδεζηθικλμνξοπρστυφχψωабвгдежзиклмнопрстуфхцчшщъыьэюяђєѕіјљњћџґ');
        END IF;
        -- Arabic and Persian keyboards give other letters for alef, yeh, kaf and heh, and other digits.
        IF words ~ '[\u0629-\u06f9]' THEN
            words := translate(
                words,
                U&'\0671\0649\06cc\06a9\0629\06d5\06c1\0660\0661\0662\0663\0664\0665\0666\0667\0668\0669'
                '\06f0\06f1\06f2\06f3\06f4\06f5\06f6\06f7\06f8\06f9',
                U&'\0627\064a\064a\0643\0647\0647\064701234567890123456789');
        END IF;
        words := replace(replace(words, 'ẞ', 'ss'), 'ß', 'ss');
        words := replace(replace(replace(words, 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');
        words := replace(words, U&'\0438\0306', U&'\0439');  -- Cyrillic short i is a letter of its own.

        -- Stemmers know endings by their accents (French -ée, Spanish -ción), so those stems are kept too.
        IF language NOT IN ('english', 'simple') AND words ~ accents THEN
            verbatim := ARRAY(
                SELECT regexp_replace(normalize(stem, NFD), accents, '', 'g')
                FROM regexp_split_to_table(regexp_replace(lower(left(words, 2 * block)), punctuation, ' ', 'g'), ' ') AS word,
                     unnest(tsvector_to_array(to_tsvector(config, normalize(left(word, 100), NFC)))) AS stem
                WHERE word ~ accents AND word !~ ('[' || unspaced || ']'));
        END IF;
        words := left(normalize(regexp_replace(words, accents, '', 'g'), NFC), 100000);

        IF octet_length(words) > 200000 THEN  -- Undoing ligatures has made it longer.
            words := left(words, block);
        END IF;
        IF words ~ ('[' || unspaced || ']') THEN
            letters := string_to_array(regexp_replace(words, '[^' || unspaced || ']+', ' ', 'g'), NULL);
            verbatim := verbatim || ARRAY(
                SELECT gram
                FROM unnest(letters, letters[2:]) AS pair (letter, following),
                     unnest(ARRAY[letter, letter || nullif(following, ' ')]) AS gram
                WHERE letter <> ' ' AND gram !~ function_words);
            words := regexp_replace(words, '[' || unspaced || ']+', ' ', 'g');
        END IF;
    END IF;

    -- The parser refuses, with a notice, a word of 2 kB.
    IF octet_length(words) >= 255 AND words ~ '[0-9A-Za-z\u0080-\U0010ffff]{255}' THEN
        words := regexp_replace(words, '[0-9A-Za-z\u0080-\U0010ffff]{255}', '\& ', 'g');
    END IF;

    -- C# and C++ are neither C nor each other.
    IF words ~ '[A-Za-z](#|\+\+)' THEN
        verbatim := verbatim || ARRAY(SELECT lower(name[1]) FROM regexp_matches(words, signed, 'g') AS name);
        words := regexp_replace(words, signed, ' ', 'g');
    END IF;

    -- An acronym can spell a stop word: IT, WHO. In a sentence that is all capitals, nothing marks one.
    IF words ~ '[A-Z]{2}' AND (words ~ '[a-z]' OR words !~ '[A-Z] +[A-Z]+ +[A-Z]') THEN
        verbatim := verbatim || ARRAY(
            SELECT lower(capitals[1]) FROM regexp_matches(words, '\m([A-Z]{2,4})(?![[:alnum:]''])', 'g') AS capitals
            WHERE to_tsvector(config, lower(capitals[1])) = '');
    END IF;

    -- A compound is found whole and by its parts: main.py, 10.0.0.1, user_id, e-mail, getUserName.
    IF words ~ '[0-9A-Za-z][-_.][0-9A-Za-z]|[a-z][A-Z]|[0-9A-Z][A-Z][a-z][a-z]' THEN
        SELECT verbatim || array_agg(lower(compound)) FILTER (WHERE compound LIKE '%.%'),
               concat_ws(' ', words, string_agg(
                   CASE WHEN compound ~ '[-_]' THEN translate(compound, '-_', '')
                        ELSE regexp_replace(compound, '([a-z])(?=[A-Z])|([0-9A-Z])(?=[A-Z][a-z][a-z])', '\& ', 'g')
                   END, ' ') FILTER (WHERE compound NOT LIKE '%.%'))
        INTO verbatim, words
        FROM unnest(ARRAY[
                 '[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)+',
                 '[0-9A-Za-z]+(?:[-_][0-9A-Za-z]+)+',
                 '[0-9A-Za-z]*(?:[a-z][A-Z]|[0-9A-Z][A-Z][a-z][a-z])[0-9A-Za-z]*']) AS pattern,
             regexp_matches(words, pattern, 'g') AS matched,
             unnest(matched) AS compound
        WHERE length(compound) <= 100;
    END IF;

    words := regexp_replace(lower(words), punctuation, ' ', 'g');
    IF verbatim = '{}' THEN
        RETURN to_tsvector(config, words);
    END IF;
    RETURN to_tsvector(config, words) || array_to_tsvector(array_remove(verbatim, ''));
END
$function$;

COMMENT ON FUNCTION pgmemory.lexemes(text, text) IS
'The searchable words of a text, stemmed by the pg_catalog text-search configuration that `language` names. '
'Case and accents are folded; paths, addresses and identifiers are split; Chinese, Japanese, Korean and Thai '
'are indexed by characters and their pairs.';
